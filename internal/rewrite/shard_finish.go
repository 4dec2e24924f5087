package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// ErrFinished is the error for a piece or a finish that comes after its run has been finished.
var ErrFinished = errors.New("this run has been finished already")

// Finish checks that every piece and each of its files is there, commits the snapshot and removes all else.
func (s *Sharded) Finish(ctx context.Context) error {
	err := s.checkOpen(ctx)
	if err == nil {
		err = s.commit(ctx)
	}
	if err != nil {
		return s.settle(ctx, err)
	}
	return s.clear(ctx)
}

func (s *Sharded) commit(ctx context.Context) error {
	sizes, err := s.board.Files(ctx)
	if err == nil && s.Shuffles() {
		err = s.accept(ctx, Send, func(int, *receipt) error { return nil })
	}
	if err != nil {
		return err
	}
	err = s.accept(ctx, Write, func(index int, r *receipt) (err error) {
		if r.lacks(sizes) != "" { // The piece may have ended since the listing.
			sizes, err = s.board.Files(ctx)
		}
		if name := r.lacks(sizes); name != "" && err == nil {
			return s.board.Redo(Write, index, storage.Redact(storage.Join(s.job.Dir, name))+" is missing, or not of the size that was written")
		}
		return err
	})
	if err != nil {
		return err
	}
	s.sign()
	file := s.job.newMetadata(ctx)
	defer file.abort()
	return s.job.commit(ctx, file)
}

// sign makes sure that some stream has the run's token in its name, by which a late piece knows the snapshot for its own.
func (s *Sharded) sign() {
	var inline *metadata.Stream
	for _, op := range s.job.operators {
		for _, stream := range op.out.Streams() {
			if strings.HasPrefix(stream.Path, s.board.Token) {
				return
			}
			inline = stream // Any file would have the token. An inline stream's name is only a label.
		}
	}
	if inline != nil {
		inline.Path = s.board.Token + "-" + inline.Path
	}
}

// checkOpen returns [ErrFinished] if the output has this run's _metadata. It refuses any other.
func (s *Sharded) checkOpen(ctx context.Context) error {
	file, err := s.job.Store.Stat(ctx, storage.Join(s.job.Dir, metadata.FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	body, err := storage.Blob{Store: s.job.Store, Location: file.Location, Size: file.Size}.Open(ctx, 0, file.Size)
	if err != nil {
		return err
	}
	defer body.Close()
	var r wire.Reader
	r.ResetStream(body, 0, file.Size, make([]byte, outputBuffer))
	if snapshot, err := metadata.Parse(&r); err == nil {
		for _, stream := range snapshot.Streams() {
			if strings.HasPrefix(stream.Path, s.board.Token) {
				return ErrFinished
			}
		}
	}
	return fmt.Errorf("%s: %w, and is not from this run. Give a new or empty directory", storage.Redact(file.Location), fs.ErrExist)
}

// settle has the last word on a step. Whatever happened to a late twin, the finish has made it needless, and may have caused it.
func (s *Sharded) settle(ctx context.Context, err error) error {
	if errors.Is(err, ErrFinished) || errors.Is(s.checkOpen(ctx), ErrFinished) {
		if err := s.clear(ctx); err != nil {
			return err
		}
		return ErrFinished
	}
	return err
}

func (s *Sharded) clear(ctx context.Context) error {
	if err := s.board.Clear(ctx); err != nil {
		return fmt.Errorf("the snapshot is whole, but %s is left to remove: %w", storage.Redact(s.board.Work), err)
	}
	return nil
}
