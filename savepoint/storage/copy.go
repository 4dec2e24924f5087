package storage

import (
	"context"
	"errors"
	"io"
)

// Copier is a [Store] that can copy some blobs without passing them through this process.
type Copier interface {
	// Copy writes a blob to location, whole or not at all. For a blob that it has no
	// short cut to, it returns [errors.ErrUnsupported] itself.
	Copy(ctx context.Context, from Blob, location string) error
}

const copyBufferSize = 1 << 20

// Copy writes a blob to location, whole or not at all. Within one disk or one object
// store, the kernel or the server moves the bytes.
func Copy(ctx context.Context, from Blob, to Store, location string) error {
	if mux, ok := from.Store.(Mux); ok {
		var err error
		if from.Store, err = mux.route(from.Location); err != nil {
			return err
		}
	}
	if copier, ok := to.(Copier); ok {
		// Compared by identity: a failed system call can also match ErrUnsupported.
		if err := copier.Copy(ctx, from, location); err != errors.ErrUnsupported { //nolint:errorlint // See above.
			return err
		}
	}
	body, err := from.Open(ctx, 0, from.Size)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := to.Create(ctx, location)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := io.CopyBuffer(file, body, make([]byte, min(from.Size+1, copyBufferSize))); err != nil {
		return err
	}
	return file.Commit()
}

// Copy implements [Copier] with copy_file_range, where the system has it.
func (Local) Copy(ctx context.Context, from Blob, location string) error {
	return copyLocal(from, func() (*localWriter, error) { return createLocal(ctx, location) })
}

func copyLocal(from Blob, create func() (*localWriter, error)) error {
	if _, ok := from.Store.(Local); !ok {
		return errors.ErrUnsupported
	}
	source, err := openLocal(from.Location)
	if err != nil {
		return err
	}
	defer source.Close()
	if _, err := source.Seek(from.Start, io.SeekStart); err != nil {
		return err
	}
	target, err := create()
	if err != nil {
		return err
	}
	defer target.Abort()
	for done := int64(0); done < from.Size; {
		n, err := io.CopyN(target.file, source, min(from.Size-done, writeBackSize))
		done += n
		if errors.Is(err, io.EOF) {
			return &TruncatedError{Location: from.Location, End: from.Start + done, Expected: from.Start + from.Size}
		}
		if err := target.wrote(n, err); err != nil {
			return err
		}
	}
	return target.Commit()
}
