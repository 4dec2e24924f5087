package shuffle

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Space keeps runs until they are merged, in memory and beyond a budget in temporary files. Close it after use.
type Space struct {
	mu        sync.Mutex
	room      int
	all, idle []*spillFile // Each writer has a file to itself, since writes to one file take turns.
}

// NewSpace returns a space that holds up to memory bytes before it turns to the disk.
func NewSpace(memory int) *Space { return &Space{room: memory} }

type spillFile struct {
	storage.Store // only Read is ever called
	spill.Buffer
}

func (f *spillFile) Read(_ context.Context, _ string, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(f, offset, length)), nil
}

// put stores what write writes, which is about size bytes. It is safe for concurrent use, but not while runs are read.
func (s *Space) put(size int, write func(io.Writer) error) (storage.Blob, error) {
	const name = "rows"
	f := s.take(size)
	if f == nil {
		held := bytes.NewBuffer(make([]byte, 0, size+size/8))
		err := write(held)
		return storage.InMemory(name, held.Bytes()), err
	}
	start := f.Size()
	err := write(f)
	blob := storage.Blob{Store: f, Location: name, Start: start, Size: f.Size() - start}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, f)
	return blob, err
}

// take returns nil if there is room in memory.
func (s *Space) take(size int) (f *spillFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch last := len(s.idle) - 1; {
	case size <= s.room:
		s.room -= size
	case last >= 0:
		f, s.idle = s.idle[last], s.idle[:last]
	default:
		f = &spillFile{Buffer: spill.Buffer{Memory: largestWindow}}
		s.all = append(s.all, f)
	}
	return f
}

// Reset forgets every run, so that the next ones overwrite them.
func (s *Space) Reset() {
	for _, f := range s.all {
		f.Truncate(0)
	}
}

// Close frees the files.
func (s *Space) Close() {
	for _, f := range s.all {
		f.Close()
	}
	s.all, s.idle = nil, nil
}
