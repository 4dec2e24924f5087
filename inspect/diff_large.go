package inspect

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// A large value that can be read again stays in its file. Its record holds a digest and the place, and only values that differ are fetched.
const (
	smallestDigested = 1 << 20
	digestSize       = 16
)

// largeValues numbers the files that hold such values, and keeps the memory for the others.
type largeValues struct {
	mu      sync.Mutex
	blobs   []storage.Blob
	numbers map[fileOfSide]int
	spaces  [][]byte // that held other large values
}

type fileOfSide struct {
	side     int
	location string
}

func (l *largeValues) number(side int, blob storage.Blob) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	file := fileOfSide{side, blob.Location}
	n, known := l.numbers[file]
	if !known {
		if l.numbers == nil {
			l.numbers = map[fileOfSide]int{}
		}
		n, l.numbers[file], l.blobs = len(l.blobs), len(l.blobs), append(l.blobs, blob)
	}
	return n
}

// borrowSpace and returnSpace, unlike a sync.Pool, never hold more than the scans have needed at once.
func (l *largeValues) borrowSpace() (space []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.spaces) - 1; last >= 0 {
		space, l.spaces = l.spaces[last], l.spaces[:last]
	}
	return space
}

func (l *largeValues) returnSpace(space []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if space != nil {
		l.spaces = append(l.spaces, space)
	}
}

// loadLarge gives the record the value that load saw only the start of, or its digest. It is false if that is not all there.
func (r *recorder) loadLarge(e *layout.Entry, side int, large *largeValues) bool {
	stream, stored, timestamp := e.Large.Reader, e.Large.Stored, len(e.Value)-len(r.value)
	stream.Skip(timestamp)
	if r.digested = stored.Store != nil && stored.Size >= smallestDigested; r.digested {
		le, digest := binary.LittleEndian, digestOf(stream)
		r.text = le.AppendUint64(append(r.text[:0], digest[:]...), uint64(large.number(side, stored)))
		r.text = le.AppendUint64(le.AppendUint64(r.text, uint64(stored.Start)+uint64(timestamp)), uint64(stored.Size)-uint64(timestamp))
		r.value = r.text
	} else {
		if r.space == nil {
			r.space = large.borrowSpace()
		}
		r.space = appendRest(r.space[:0], stream)
		r.value = r.space
	}
	return !stream.Failed()
}

func digestOf(r *wire.Reader) [digestSize]byte {
	var hasher xxh3.Hasher
	for ; !r.AtEnd(); r.Advance(len(r.Buffered())) {
		_, _ = hasher.Write(r.Buffered())
	}
	return hasher.Sum128().Bytes()
}

// appendRest follows the data that really arrives, so that a corrupt length cannot cause a huge allocation.
func appendRest(dst []byte, r *wire.Reader) []byte {
	const smallestLeap, largestLeap = 1 << 20, 64
	for ; !r.AtEnd(); r.Advance(len(r.Buffered())) {
		if len(r.Buffered()) > cap(dst)-len(dst) {
			dst = slices.Grow(dst, int(min(r.Remaining(), max(smallestLeap, largestLeap*int64(len(dst))))))
		}
		dst = append(dst, r.Buffered()...)
	}
	return dst
}

// fetch replaces a record's digest by its value, which it reads into space.
func (l *largeValues) fetch(ctx context.Context, r *record, space *[]byte) error {
	if r == nil || !r.digested {
		return nil
	}
	le, place := binary.LittleEndian, r.value[digestSize:]
	l.mu.Lock()
	blob := l.blobs[le.Uint64(place)]
	l.mu.Unlock()
	blob.Start, blob.Size = int64(le.Uint64(place[8:])), int64(le.Uint64(place[16:]))
	*space = slices.Grow((*space)[:0], int(blob.Size))[:blob.Size]
	r.value, r.digested = *space, false
	return blob.ReadAt(ctx, r.value, 0)
}
