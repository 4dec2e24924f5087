package metadata

import (
	"bytes"
	"fmt"
	"io"
	"math"

	"github.com/stateinspect/stateinspect/internal/wire"
)

const (
	nullHandle = 0
	flushSize  = 64 << 10
)

// InlineSource opens the content of an inline stream whose Data is not at hand.
type InlineSource func(*Stream) (io.ReadCloser, error)

// writer sends the file to out as it goes, and keeps the first error.
type writer struct {
	wire.Writer
	out     io.Writer
	inline  InlineSource
	version int
	err     error
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *writer) failf(format string, args ...any) { w.fail(fmt.Errorf(format, args...)) }

func (w *writer) utf(s string) { w.fail(w.UTF(s)) }

func (w *writer) flush() {
	if w.err == nil {
		_, w.err = w.out.Write(w.Buf)
	}
	w.Reset()
}

func (w *writer) inlineBytes(s *Stream) {
	switch {
	case s.Size > math.MaxInt32:
		w.failf("inline stream %q is too large, at %d bytes", s.Path, s.Size)
	case int64(len(s.Data)) == s.Size:
		w.Framed(s.Data)
	case s.Data != nil || w.inline == nil:
		w.failf("inline stream %q has %d of its %d bytes", s.Path, len(s.Data), s.Size)
	default:
		w.Count(int(s.Size))
		if w.flush(); w.err == nil {
			w.err = w.copyInline(s)
		}
	}
}

func (w *writer) copyInline(s *Stream) error {
	content, err := w.inline(s)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.CopyN(w.out, content, s.Size); err != nil {
		return fmt.Errorf("copy inline stream %q: %w", s.Path, err)
	}
	return nil
}

// parseList reads a count and its items. It grows as they arrive, since the count may be corrupt.
func parseList[T any](r *wire.Reader, item func(*wire.Reader) T) []T {
	var items []T
	for n := r.Count(1); n > 0 && !r.Failed(); n-- {
		items = append(items, item(r))
	}
	return items
}

func writeList[T any](w *writer, items []T, item func(*writer, T)) {
	w.Count(len(items))
	for _, it := range items {
		if item(w, it); len(w.Buf) >= flushSize {
			w.flush()
		}
	}
}

func parseOffsets(r *wire.Reader, n int) []int64 {
	if n == 0 {
		return nil
	}
	offsets := make([]int64, 0, min(int64(n), r.Remaining()/8))
	for ; n > 0 && !r.Failed(); n-- {
		offsets = append(offsets, r.I64())
	}
	return offsets
}

func parseCountedOffsets(r *wire.Reader) []int64 { return parseOffsets(r, r.Count(8)) }

func (w *writer) countedOffsets(offsets []int64) { writeList(w, offsets, (*writer).I64) }

// parseBytes reads a length and that many bytes, which outlive the reader's window.
func parseBytes(r *wire.Reader) []byte { return bytes.Clone(r.Framed()) }
