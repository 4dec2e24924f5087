package rewrite

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// copied identifies bytes that several handles may share, as the channels of an unaligned checkpoint do.
type copied struct {
	location    string
	start, size int64
}

func cloneOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	clone := *p
	return &clone
}

func cloneEach[T any](items []T, clone func(T) T) []T {
	clones := make([]T, len(items))
	for i, item := range items {
		clones[i] = clone(item)
	}
	return clones
}

func cloneKeyed(h *metadata.Keyed) *metadata.Keyed {
	if h = cloneOf(h); h == nil {
		return nil
	}
	h.Stream, h.Meta = cloneOf(h.Stream), cloneOf(h.Meta)
	// A job that claims the snapshot would go on using shared files, and its checkpoints would repeat
	// their relative paths in another directory. Private ones it uploads afresh.
	h.Shared, h.Private = nil, cloneEach(slices.Concat(h.Shared, h.Private), func(f metadata.File) metadata.File {
		return metadata.File{Name: f.Name, Stream: cloneOf(f.Stream)}
	})
	h.Base, h.Deltas = cloneEach(h.Base, cloneKeyed), cloneEach(h.Deltas, cloneKeyed)
	h.Logs = cloneEach(h.Logs, func(l metadata.Log) metadata.Log { return metadata.Log{Offset: l.Offset, Stream: cloneOf(l.Stream)} })
	return h
}

func cloneLists(h *metadata.OperatorState) *metadata.OperatorState {
	if h == nil || h.Merging != nil && h.Merging.Empty {
		return nil
	}
	return &metadata.OperatorState{States: h.States, Stream: cloneOf(h.Stream)}
}

func cloneChannel(c *metadata.Channel) *metadata.Channel {
	c = cloneOf(c)
	c.Stream = cloneOf(c.Stream)
	return c
}

// copyStreams plans a copy of each stream, which must be a clone, and points it at that.
func (op *operator) copyStreams(ctx context.Context, streams iter.Seq2[metadata.Place, *metadata.Stream]) error {
	for place, stream := range streams {
		if err := op.copyStream(ctx, stream, place.Role == metadata.RoleLog); err != nil {
			return err
		}
	}
	return nil
}

// copyStream with isLog copies the whole file, since _metadata gives a changelog's size before compression.
func (op *operator) copyStream(ctx context.Context, stream *metadata.Stream, isLog bool) error {
	j := op.job
	blob, err := op.Opener.Resolve(ctx, stream)
	if err == nil && isLog && stream.InFile() {
		var info storage.Info
		info, err = blob.Store.Stat(ctx, blob.Location)
		blob.Size = info.Size - blob.Start
	}
	switch {
	case err != nil:
		return op.cannotCopy(err)
	case stream.Code == metadata.StreamEmptySegment:
		*stream = *metadata.Inline(fmt.Sprintf("%s-empty-%d", j.Token, len(j.inline)), []byte{})
		fallthrough
	case !stream.InFile():
		j.inline[stream] = blob
		return nil
	}
	id := copied{blob.Location, blob.Start, blob.Size}
	if users := j.copies[id]; users != nil {
		*users = append(*users, stream)
		return nil
	}
	users := []*metadata.Stream{stream}
	j.copies[id] = &users
	j.add(Copy, blob.Size, func(t *task) error { return op.cannotCopy(t.copy(blob)) }, func(r *Result) {
		for _, user := range users {
			*user = metadata.Stream{Code: metadata.StreamRelative, Path: r.Files[0].Stream.Path, Size: user.Size, KeyGroups: user.KeyGroups}
		}
	})
	return nil
}

func (op *operator) cannotCopy(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: cannot copy its state: %w", op.At, err)
}

func (t *task) copy(blob storage.Blob) error {
	t.Files = []File{{Stream: metadata.Relative(t.name, blob.Size)}}
	if !t.job.DryRun {
		t.job.written.add(t.name)
		return storage.Copy(t.ctx, blob, t.job.files, storage.Join(t.job.Dir, t.name))
	}
	info, err := blob.Store.Stat(t.ctx, blob.Location)
	if end := blob.Start + blob.Size; err == nil && info.Size < end {
		return &storage.TruncatedError{Location: blob.Location, End: info.Size, Expected: end}
	}
	return err
}
