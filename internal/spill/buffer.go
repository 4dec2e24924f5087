package spill

import "io"

// Buffer is a growing run of bytes, whose end is in memory and whose rest is in a temporary file. Close it after use.
type Buffer struct {
	// Memory is the most that it holds there.
	Memory int

	file  *File
	filed int64
	held  []byte
}

// Size is how many bytes it has.
func (b *Buffer) Size() int64 { return b.filed + int64(len(b.held)) }

func (b *Buffer) Write(p []byte) (int, error) {
	if len(b.held)+len(p) > b.Memory {
		if err := b.toFile(b.held); err != nil {
			return 0, err
		}
		if b.held = b.held[:0]; len(p) > b.Memory {
			return len(p), b.toFile(p)
		}
	}
	b.held = append(b.held, p...)
	return len(p), nil
}

func (b *Buffer) toFile(p []byte) (err error) {
	if b.file == nil {
		if b.file, err = NewFile(); err != nil {
			return err
		}
	}
	_, err = b.file.WriteAt(p, b.filed)
	b.filed += int64(len(p))
	return Explain(err)
}

// ReadAt implements [io.ReaderAt]. It is safe for concurrent use while nothing is written.
func (b *Buffer) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < b.filed {
		if n, err = b.file.ReadAt(p[:min(int64(len(p)), b.filed-offset)], offset); err != nil {
			return n, Explain(err)
		}
	}
	if n += copy(p[n:], b.held[min(max(offset-b.filed, 0), int64(len(b.held))):]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// CopyTo writes the bytes from start up to end.
func (b *Buffer) CopyTo(to io.Writer, start, end int64) error {
	const largestRead = 256 << 10
	_, err := io.CopyBuffer(to, io.NewSectionReader(b, start, end-start), make([]byte, min(end-start+1, largestRead)))
	return err
}

// Truncate forgets all but the first size bytes.
func (b *Buffer) Truncate(size int64) {
	b.filed = min(b.filed, size)
	b.held = b.held[:size-b.filed]
}

// Close empties the buffer and frees its file.
func (b *Buffer) Close() {
	if b.file != nil {
		b.file.Close()
	}
	*b = Buffer{Memory: b.Memory}
}
