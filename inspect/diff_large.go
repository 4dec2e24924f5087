package inspect

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// A large value that can be read again stays in its file. Its record holds a digest and the place, and only values that differ are fetched.
const (
	smallestDigested = 1 << 20
	digestSize       = 16
)

// valueFiles numbers the files that hold such values.
type valueFiles struct {
	mu      sync.Mutex
	blobs   []storage.Blob
	numbers map[fileOfSide]int
}

type fileOfSide struct {
	side     int
	location string
}

func (f *valueFiles) number(side int, blob storage.Blob) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	file := fileOfSide{side, blob.Location}
	n, known := f.numbers[file]
	if !known {
		if f.numbers == nil {
			f.numbers = map[fileOfSide]int{}
		}
		n, f.numbers[file], f.blobs = len(f.blobs), len(f.blobs), append(f.blobs, blob)
	}
	return n
}

func worthDigesting(v *layout.LargeValue) bool {
	return v.Stored.Store != nil && v.Stored.Size >= smallestDigested
}

// appendDigest reads a value but for its first skipped bytes. If that fails, so does the scan.
func (f *valueFiles) appendDigest(dst []byte, side int, v *layout.LargeValue, skipped int) []byte {
	var hasher xxh3.Hasher
	r, le := v.Reader, binary.LittleEndian
	for r.Skip(skipped); !r.AtEnd(); r.Advance(len(r.Buffered())) {
		_, _ = hasher.Write(r.Buffered())
	}
	digest := hasher.Sum128().Bytes()
	dst = le.AppendUint64(append(dst, digest[:]...), uint64(f.number(side, v.Stored)))
	return le.AppendUint64(le.AppendUint64(dst, uint64(v.Stored.Start)+uint64(skipped)), uint64(v.Stored.Size)-uint64(skipped))
}

// fetch replaces a record's digest by its value, which it reads into space.
func (f *valueFiles) fetch(ctx context.Context, r *record, space *[]byte) error {
	if r == nil || !r.digested {
		return nil
	}
	le, place := binary.LittleEndian, r.value[digestSize:]
	f.mu.Lock()
	blob := f.blobs[le.Uint64(place)]
	f.mu.Unlock()
	blob.Start, blob.Size = int64(le.Uint64(place[8:])), int64(le.Uint64(place[16:]))
	*space = slices.Grow((*space)[:0], int(blob.Size))[:blob.Size]
	r.value, r.digested = *space, false
	return blob.ReadAt(ctx, r.value, 0)
}
