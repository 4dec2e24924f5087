package shuffle

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// A bundle is many runs merged into one file of a shared store, so that whoever needs
// some subtasks of them all makes one request, and not one for each run.

// Slice is one subtask's bytes within a bundle. The slices of a bundle follow each other.
type Slice struct {
	Subtask     int
	Start, Size int64
	Checksum    uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Bundle merges runs into out.
func (m *Merger) Bundle(ctx context.Context, runs []Run, subtask func(keyGroup int) int, out io.Writer) ([]Slice, error) {
	blobs := make([]storage.Blob, len(runs))
	for i, run := range runs {
		blobs[i] = run.Blob
	}
	slicer := &slicer{out: out}
	buffer := bufio.NewWriterSize(slicer, largestWindow)
	err := m.Merge(ctx, blobs, &bundleWriter{runWriter: runWriter{Writer: buffer}, buffer: buffer, slicer: slicer, owner: subtask})
	if err == nil {
		err = buffer.Flush()
	}
	return slicer.slices, err
}

// slicer adds what it writes to its last slice.
type slicer struct {
	out    io.Writer
	size   int64
	slices []Slice
}

func (s *slicer) Write(p []byte) (int, error) {
	last := &s.slices[len(s.slices)-1]
	last.Size, last.Checksum = last.Size+int64(len(p)), crc32.Update(last.Checksum, castagnoli, p)
	s.size += int64(len(p))
	return s.out.Write(p)
}

type bundleWriter struct {
	runWriter
	buffer *bufio.Writer
	slicer *slicer
	owner  func(keyGroup int) int
}

func (w *bundleWriter) Begin(keyGroup, size int) error {
	s := w.slicer
	if subtask := w.owner(keyGroup); len(s.slices) == 0 || s.slices[len(s.slices)-1].Subtask != subtask {
		if err := w.buffer.Flush(); err != nil {
			return err
		}
		s.slices = append(s.slices, Slice{Subtask: subtask, Start: s.size})
	}
	return w.runWriter.Begin(keyGroup, size)
}

// ErrLost is the error for a bundle that is missing, or not as it was written.
var ErrLost = errors.New("the bundle is lost")

// Fetch reads neighbouring slices of a bundle as one range, and returns them as runs in space.
func Fetch(ctx context.Context, store storage.Store, bundle string, slices []Slice, space *Space) ([]Run, error) {
	if len(slices) == 0 {
		return nil, nil
	}
	start, last := slices[0].Start, slices[len(slices)-1]
	size := last.Start + last.Size - start
	body, err := storage.Blob{Store: store, Location: bundle, Start: start, Size: size}.Open(ctx, 0, size)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrLost
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	runs := make([]Run, len(slices))
	for i, slice := range slices {
		sum := crc32.New(castagnoli)
		runs[i].Parts = []Part{{Subtask: uint32(slice.Subtask)}} //nolint:gosec // It is below 32768.
		runs[i].Blob, err = space.put(int(slice.Size), func(out io.Writer) error {
			_, err := io.CopyN(out, io.TeeReader(body, sum), slice.Size)
			return err
		})
		if _, short := errors.AsType[*storage.TruncatedError](err); short || err == nil && sum.Sum32() != slice.Checksum {
			return nil, ErrLost
		} else if err != nil {
			return nil, err
		}
	}
	return runs, nil
}
