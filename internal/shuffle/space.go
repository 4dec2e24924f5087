package shuffle

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Space keeps runs until they are merged. It is safe for concurrent use.
type Space interface {
	// Put stores what write writes, which is about size bytes. The name is unique within a shuffle.
	Put(ctx context.Context, name string, size int, write func(io.Writer) error) (storage.Blob, error)
}

// Temporary is a [Space] in memory and, beyond a budget, in temporary files. Close it after use.
type Temporary struct {
	mu        sync.Mutex
	room      int
	all, idle []*spillFile // Each writer has a file to itself, since writes to one file take turns.
}

// NewTemporary returns a space that holds up to memory bytes before it turns to the disk.
func NewTemporary(memory int) *Temporary { return &Temporary{room: memory} }

type spillFile struct {
	storage.Store // only Read is ever called
	file          *spill.File
	buffer        *bufio.Writer
	size          int64
}

func (f *spillFile) Write(p []byte) (int, error) {
	n, err := f.file.WriteAt(p, f.size)
	f.size += int64(n)
	return n, spill.Explain(err)
}

func (f *spillFile) Read(_ context.Context, _ string, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(f.file, offset, length)), nil
}

// Put implements [Space].
func (t *Temporary) Put(_ context.Context, name string, size int, write func(io.Writer) error) (storage.Blob, error) {
	f, err := t.take(size)
	if err != nil {
		return storage.Blob{}, err
	}
	if f == nil {
		held := bytes.NewBuffer(make([]byte, 0, size+size/8))
		err := write(held)
		return storage.InMemory(name, held.Bytes()), err
	}
	start := f.size
	if err := write(f.buffer); err != nil {
		return storage.Blob{}, err
	}
	if err := f.buffer.Flush(); err != nil {
		return storage.Blob{}, err
	}
	blob := storage.Blob{Store: f, Location: name, Start: start, Size: f.size - start}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, f)
	return blob, nil
}

// take returns nil if there is room in memory.
func (t *Temporary) take(size int) (*spillFile, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if size <= t.room {
		t.room -= size
		return nil, nil
	}
	if last := len(t.idle) - 1; last >= 0 {
		f := t.idle[last]
		t.idle = t.idle[:last]
		return f, nil
	}
	file, err := spill.NewFile()
	if err != nil {
		return nil, err
	}
	f := &spillFile{file: file}
	f.buffer, t.all = bufio.NewWriterSize(f, largestWindow), append(t.all, f)
	return f, nil
}

// Reset forgets every run, so that the next ones overwrite them. No Put may be under way.
func (t *Temporary) Reset() {
	for _, f := range t.all {
		f.size = 0
	}
}

// Close frees the files.
func (t *Temporary) Close() {
	for _, f := range t.all {
		f.file.Close()
	}
	t.all, t.idle = nil, nil
}
