package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stateinspect/stateinspect/savepoint/storage/storagetest"
)

// server is a file in memory whose replies take latency to begin, and break off after limit bytes.
type server struct {
	data            []byte
	latency         time.Duration
	limit           int64
	modified        atomic.Int64
	requests, bytes atomic.Int64
}

func (s *server) file() *File { return &File{Location: "s3://b/k", Attempts: 3, Request: s.request} }

func (s *server) request(_ context.Context, offset, length int64) (io.ReadCloser, Version, error) {
	time.Sleep(s.latency)
	s.requests.Add(1)
	size := int64(len(s.data))
	if offset >= size {
		return nil, Version{}, io.EOF
	}
	length = min(length, size-offset, s.limit)
	s.bytes.Add(length)
	body := io.MultiReader(bytes.NewReader(s.data[offset:][:length]), iotest.ErrReader(io.ErrUnexpectedEOF))
	return io.NopCloser(body), Version{Size: size, Modified: time.Unix(s.modified.Load(), 0)}, nil
}

func open(t *testing.T, s *server, budget *Budget, offset, length int64) io.ReadCloser {
	t.Helper()
	body, err := s.file().ReadAhead(t.Context(), budget, offset, length)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func TestEveryByteIsFetchedOnce(t *testing.T) {
	const size = 5*chunkSize + 17
	data := storagetest.Noise(size)
	synctest.Test(t, func(t *testing.T) {
		for _, chunks := range []int64{0, 1, 16} {
			for _, r := range [][2]int64{{0, size}, {3, 2 * chunkSize}, {17, math.MaxInt64}, {chunkSize, size}, {size, size}} {
				s, budget := &server{data: data, limit: 700_000}, NewBudget(chunks*chunkSize)
				got, err := io.ReadAll(open(t, s, budget, r[0], r[1]))
				want := data[r[0]:][:min(r[1], size-r[0])]
				if err != nil || !bytes.Equal(got, want) || s.bytes.Load() != int64(len(want)) {
					t.Errorf("%d chunks, range %v: read %d and fetched %d of %d bytes: %v", chunks, r, len(got), s.bytes.Load(), len(want), err)
				}
				if free := len(budget.buffers.free); free != int(chunks) || budget.streams.Load() != 0 {
					t.Errorf("%d of %d buffers came back", free, chunks)
				}
			}
		}
	})
}

func TestReadAheadHidesLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{data: make([]byte, 16*chunkSize), latency: time.Second, limit: math.MaxInt64}
		began := time.Now()
		if _, err := io.Copy(io.Discard, open(t, s, NewBudget(8*chunkSize), 0, 16*chunkSize)); err != nil {
			t.Fatal(err)
		}
		if waits := time.Since(began) / s.latency; waits > 3 {
			t.Errorf("waited for %d of %d requests", waits, s.requests.Load())
		}
	})
}

func TestStreamsBeyondTheBudgetStillAdvance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, budget := &server{data: make([]byte, 8*chunkSize), limit: math.MaxInt64}, NewBudget(2*chunkSize)
		idle := open(t, s, budget, 0, 8*chunkSize)
		if synctest.Wait(); s.requests.Load() != 3 {
			t.Errorf("%d requests on a budget of 2", s.requests.Load())
		}
		if n, err := io.Copy(io.Discard, open(t, s, budget, 0, 8*chunkSize)); n != 8*chunkSize || err != nil {
			t.Errorf("read %d bytes: %v", n, err)
		}
		if _ = idle.Close(); len(budget.buffers.free) != 2 {
			t.Error("Close kept a buffer")
		}
	})
}

func TestFailuresAreNeverAnEarlyEnd(t *testing.T) {
	for cause, damage := range map[string]func(*server){
		"keeps breaking": func(s *server) { s.limit = 0 },
		"replaced":       func(s *server) { s.modified.Add(1) },
		"was replaced":   func(s *server) { s.data = s.data[:1] },
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{data: make([]byte, 8*chunkSize), limit: chunkSize}
			body := open(t, s, NewBudget(2*chunkSize), 0, 8*chunkSize)
			synctest.Wait()
			damage(s)
			if _, err := io.ReadAll(body); err == nil || errors.Is(err, io.EOF) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want %q", err, cause)
			}
		})
	}
}

func TestErrorIsSafeToPrint(t *testing.T) {
	err := &Error{Location: "s3://id:secret@b/k", Problem: "refused", Detail: "one\n\x1b[2Jtwo https://h?sig=secret"}
	if got, want := err.Error(), "s3://REDACTED@b/k: refused (one [2Jtwo https://h?sig=REDACTED)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAShortRangeTakesOneRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, chunks := range []int64{0, 2, 16} {
			s := &server{data: make([]byte, shortRest), latency: time.Second, limit: math.MaxInt64}
			began := time.Now()
			n, err := io.Copy(io.Discard, open(t, s, NewBudget(chunks*chunkSize), 0, shortRest))
			if took := time.Since(began); n != shortRest || err != nil || took != s.latency {
				t.Errorf("on a budget of %d: %d bytes in %s: %v", chunks, n, took, err)
			}
		}
	})
}
