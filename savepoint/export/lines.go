package export

import (
	"context"
	"io"
	"sync"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/export/internal/spare"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// A lineEncoder appends a row without its newline, as [savepoint.Row.StreamJSON] does.
type lineEncoder func(row *savepoint.Row, dst []byte, drain func([]byte) []byte) ([]byte, error)

// lineFile lets workers write whole lines to one writer.
type lineFile struct {
	newEncoder func() lineEncoder

	mu  sync.Mutex
	w   io.Writer
	err error
}

func (f *lineFile) newBatch() batch {
	l := &lines{out: f, encode: f.newEncoder()}
	l.drainFunc = l.drain
	return l
}

func (*lineFile) finish() error { return nil }

// lines is one worker's way to the output.
type lines struct {
	out       *lineFile
	encode    lineEncoder
	drainFunc func([]byte) []byte // drain, bound once
	buffer    []byte
	locked    bool // a part of the current line has been written, so no other worker may write
	err       error
}

func (l *lines) drain(data []byte) []byte {
	if !l.locked {
		l.out.mu.Lock()
		l.locked = true
	}
	if l.out.err == nil && len(data) > 0 {
		_, l.out.err = l.out.w.Write(data)
	}
	l.err = l.out.err
	return data[:0]
}

func (l *lines) flush() error {
	l.buffer = l.drain(l.buffer)
	l.locked = false
	l.out.mu.Unlock()
	return l.err
}

func (l *lines) add(row *savepoint.Row) error {
	buffer, err := l.encode(row, l.buffer, l.drainFunc)
	if err != nil {
		if l.locked { // Nothing may follow half a line.
			l.buffer, l.out.err = l.buffer[:0], err
			return l.flush()
		}
		return err
	}
	const usualLine = 2 << 10
	switch l.buffer = append(buffer, '\n'); {
	case l.locked || len(l.buffer) > value.DrainSize-usualLine:
		return l.flush()
	case cap(l.buffer)-len(l.buffer) < usualLine:
		l.buffer = spare.Grow(l.buffer, usualLine)
	}
	return nil
}

func (l *lines) size() int { return cap(l.buffer) }

func (l *lines) close() error {
	err := l.flush()
	spare.Release(l.buffer)
	l.buffer = nil
	return err
}

// stream writes every row to one file.
func (j *job) stream(ctx context.Context, out *lineFile) error {
	return j.scan(ctx, j.query, func(int) sink { return out.newBatch() })
}
