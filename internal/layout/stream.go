package layout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// windowSize is large enough to make reads cheap, and small enough to stay in a core's cache.
const windowSize = 256 << 10

// windows keeps the stored and the inflated side apart, since only one of them grows to hold a large value.
var windows [2]sync.Pool

// faultAt places err at an offset of blob, or at none if that is -1. An offset in err counts from there.
func faultAt(blob storage.Blob, offset int64, err error) *Fault {
	if located, ok := errors.AsType[*wire.Error](err); ok && offset >= 0 {
		offset, err = offset+located.Offset, located.Err
	}
	if offset >= 0 {
		offset += blob.Start
	}
	return &Fault{KeyGroup: -1, Location: blob.Location, Offset: offset, Err: err}
}

// extent is the bytes from start up to end.
type extent struct{ start, end int64 }

// extentsOf ends each of offsets where the next greater one begins. Those below first are empty.
func extentsOf(offsets []int64, first, size int64) ([]extent, error) {
	sorted, inOrder := offsets, slices.IsSorted(offsets)
	if !inOrder {
		sorted = slices.Sorted(slices.Values(offsets))
	}
	if last := len(sorted) - 1; last >= 0 && sorted[last] > size {
		return nil, fmt.Errorf("_metadata has an offset of %d in a stream of %d bytes", sorted[last], size)
	}
	extents := make([]extent, len(offsets))
	for i, start := range offsets {
		if start >= first {
			next := i + 1
			if !inOrder || next < len(sorted) && sorted[next] == start {
				next, _ = slices.BinarySearch(sorted, start+1)
			}
			if extents[i] = (extent{start, size}); next < len(sorted) {
				extents[i].end = sorted[next]
			}
		} else if start < -1 {
			return nil, fmt.Errorf("_metadata has a negative offset (%d)", start)
		}
	}
	return extents, nil
}

// stream reads extents of a blob. Those that follow each other share one request to the store.
type stream struct {
	stored   wire.Reader
	frames   snappyFrames
	inflated wire.Reader

	ctx      context.Context
	blob     storage.Blob
	limit    int64 // no extent ends later
	progress func(int64)
	body     io.ReadCloser
	broken   error // the store failed, so nothing more can be read
}

func newStream(ctx context.Context, blob storage.Blob, limit int64, progress func(int64)) *stream {
	s := &stream{ctx: ctx, blob: blob, limit: limit, progress: progress}
	s.frames.stored = &s.stored
	return s
}

// window returns the memory that r already has, or else some from pool.
func window(r *wire.Reader, pool *sync.Pool) []byte {
	if own := r.Window(); len(own) > 0 {
		return own
	}
	if pooled, ok := pool.Get().(*[]byte); ok {
		return *pooled
	}
	return make([]byte, windowSize)
}

func (s *stream) close() {
	if s.body != nil {
		_ = s.body.Close()
	}
	for i, r := range []*wire.Reader{&s.stored, &s.inflated} {
		if used := r.Window(); len(used) > 0 {
			windows[i].Put(&used)
		}
	}
}

// Read feeds the stored reader.
func (s *stream) Read(p []byte) (n int, err error) {
	if s.broken == nil {
		s.broken = s.ctx.Err()
	}
	if s.broken != nil {
		return 0, s.broken
	}
	if n, err = s.body.Read(p); err != nil && err != io.EOF && n == 0 {
		s.broken = err
	} else if n > 0 {
		err = nil // A failure shows again on the next read, once these bytes are used.
	}
	if s.progress != nil {
		s.progress(int64(n))
	}
	return n, err
}

// seek forgets any failure, and returns a reader over the stored bytes of e.
func (s *stream) seek(e extent) *wire.Reader {
	const longestSkip = 4 * windowSize
	r := &s.stored
	if gap := e.start - r.Offset(); s.body != nil && gap >= 0 && gap <= longestSkip {
		r.Recover()
		r.SetEnd(e.end)
		r.Skip(int(gap))
		return r
	}
	if s.body != nil {
		_ = s.body.Close()
	}
	s.body, s.broken = s.blob.Open(s.ctx, e.start, s.limit-e.start)
	r.ResetStream(s, e.start, e.end, window(r, &windows[0]))
	return r
}

// inflate returns a reader over the Snappy frames from here to the end of the extent or, with
// oneStream, to the next stream header.
func (s *stream) inflate(oneStream bool) *wire.Reader {
	s.frames.reset(oneStream)
	s.inflated.ResetStream(&s.frames, 0, wire.Unbounded, window(&s.inflated, &windows[1]))
	return &s.inflated
}

// open is seek and, if compressed, inflate.
func (s *stream) open(e extent, compressed bool) *wire.Reader {
	if r := s.seek(e); !compressed {
		return r
	}
	return s.inflate(false)
}

// fault describes a failure met while reading. Its offset is how far the stored bytes had been read.
func (s *stream) fault(state *State, keyGroup int, err error) *Fault {
	offset := s.stored.Offset()
	if located, ok := errors.AsType[*wire.Error](err); ok {
		err = located.Err
	}
	if s.broken != nil {
		offset, err = -1, s.broken
	}
	fault := faultAt(s.blob, offset, err)
	fault.State, fault.KeyGroup = state, keyGroup
	return fault
}
