package cloud

import (
	"context"
	"errors"
	"io/fs"

	"gocloud.dev/blob"

	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/storage/internal/remote"
)

const (
	partSize    = 5 << 20 // the least that S3 takes, since every writer holds one
	contentType = "application/octet-stream"
)

// Create implements [storage.Store]. A long file is uploaded in parts as it is written.
func (s *Store) Create(ctx context.Context, location string) (storage.Writer, error) {
	o, err := s.target(ctx, location)
	if err != nil {
		return nil, err
	}
	if o.bucket.s3 != nil {
		return &s3Writer{upload: newMultipart(ctx, o), spare: s.spareParts}, nil
	}
	w := &blobWriter{object: o, ctx: ctx}
	ctx, w.cancel = context.WithCancel(ctx)
	w.upload, err = o.bucket.NewWriter(ctx, o.key, &blob.WriterOptions{
		ContentType: contentType, BufferSize: partSize, MaxConcurrency: 2, BeforeWrite: limitGCSAttempts(s.options.Attempts),
	})
	if err != nil {
		w.cancel()
		return nil, o.explain(w.ctx, err)
	}
	return w, nil
}

func (s *Store) target(ctx context.Context, location string) (object, error) {
	o, err := s.object(ctx, location)
	if err == nil && o.key == "" {
		err = &remote.Error{Location: location, Problem: "this is a bucket, not a file", Remedy: "add a name to it"}
	}
	return o, err
}

type blobWriter struct {
	object
	ctx    context.Context
	cancel context.CancelFunc
	upload *blob.Writer // nil once it has ended
	err    error
}

func (w *blobWriter) Write(p []byte) (n int, err error) {
	if w.err == nil {
		n, err = w.upload.Write(p)
		w.err = w.explain(w.ctx, err)
	}
	return n, w.err
}

func (w *blobWriter) Commit() error {
	defer w.Abort()
	if w.err != nil {
		return w.err
	}
	upload := w.upload
	w.upload = nil
	return w.explain(w.ctx, upload.Close())
}

func (w *blobWriter) Abort() {
	w.cancel() // Closing a cancelled upload discards it.
	if w.upload != nil {
		_ = w.upload.Close()
	}
	w.upload, w.err = nil, fs.ErrClosed
}

// Copy implements [storage.Copier] for whole objects: between buckets of one S3 endpoint,
// and within a bucket elsewhere.
func (s *Store) Copy(ctx context.Context, from storage.Blob, location string) error {
	if from.Store != storage.Store(s) || from.Start != 0 {
		return errors.ErrUnsupported
	}
	if !storage.SameRoot(from.Location, location) && (!isS3(from.Location) || !isS3(location)) {
		return errors.ErrUnsupported
	}
	source, err := s.object(ctx, from.Location)
	if err != nil {
		return err
	}
	target, err := s.target(ctx, location)
	if err != nil {
		return err
	}
	// A server copies whatever is there, so a file that is too short would pass unseen.
	info, err := source.stat(ctx)
	switch {
	case err != nil:
		return err
	case info.Size != from.Size:
		return errors.ErrUnsupported
	case target.bucket.s3 != nil:
		return copyS3(ctx, source, target, info.Size)
	case target.bucket.azure != nil:
		return copyAzure(ctx, source, target)
	}
	return target.explain(ctx, target.bucket.Copy(ctx, target.key, source.key, nil))
}
