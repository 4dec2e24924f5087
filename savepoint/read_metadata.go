package savepoint

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func readMetadata(ctx context.Context, file storage.Blob) (*metadata.Snapshot, error) {
	// A small file is kept whole, so that the state inside it needs no further reads.
	const largestKept = 8 << 20
	r := new(wire.Reader)
	switch {
	case file.Size <= largestKept:
		data := make([]byte, file.Size)
		if err := file.ReadAt(ctx, data, 0); err != nil {
			return nil, err
		}
		r.Reset(data)
	case isRemote(file.Location): // One long request beats a round trip for each handle.
		body, err := file.Open(ctx, 0, file.Size)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		r.ResetStream(body, 0, file.Size, make([]byte, 256<<10))
	default: // The bulk of a large file is inline state, to seek over.
		r.ResetStream(io.NewSectionReader(blobReader{ctx, file}, 0, file.Size), 0, file.Size, make([]byte, 16<<10))
	}
	snapshot, err := metadata.Parse(r)
	switch name := storage.Redact(file.Location); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, metadata.ErrNotMetadata):
		return nil, fmt.Errorf("%s: %w. Give a savepoint's directory, or the _metadata in it", name, err)
	case errors.Is(err, metadata.ErrVersion):
		return nil, fmt.Errorf("%s: %w", name, err)
	case err != nil:
		return nil, damagedMetadata(file.Location, err)
	}
	return snapshot, nil
}

// blobReader is a blob as an io.ReaderAt, for reads that lie within it.
type blobReader struct {
	ctx  context.Context
	blob storage.Blob
}

func (b blobReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := b.blob.ReadAt(b.ctx, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

func damagedMetadata(location string, err error) error {
	return fmt.Errorf("%s: %w. The file is damaged or incomplete; copy it again, or use an earlier snapshot", storage.Redact(location), err)
}
