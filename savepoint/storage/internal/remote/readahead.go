package remote

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"
)

const (
	chunkSize = 2 << 20

	// A request that the reader waits for is not buffered, so it can be longer than a chunk.
	longestDirectRequest = 64 << 20

	// The rest of a range is asked for all at once when it is this short, as a further round trip would cost more.
	shortRest = 16 << 20
)

// Budget is the memory that all streams of a store share for reading ahead.
type Budget struct {
	buffers *Buffers
	streams atomic.Int64 // those that want a share
}

// NewBudget returns a budget of the given size, which it allocates only as needed.
func NewBudget(bytes int64) *Budget { return &Budget{buffers: NewBuffers(int(bytes / chunkSize))} }

func (b *Budget) share() int { return max(1, cap(b.buffers.free)/int(max(1, b.streams.Load()))) }

func (b *Budget) available() int { return min(b.share(), len(b.buffers.free)) }

// Buffers is a fixed number of reusable buffers. One that was never used, or has long been idle, is nil.
type Buffers struct {
	free chan struct{}
	idle sync.Pool // so that a run which has turned from reading to writing does not hold both kinds
}

// NewBuffers returns a set of count buffers.
func NewBuffers(count int) *Buffers {
	b := &Buffers{free: make(chan struct{}, count)}
	for range count {
		b.free <- struct{}{}
	}
	return b
}

// TryTake returns a buffer if one is free. It never waits: whoever holds the others may
// be waiting for the caller.
func (b *Buffers) TryTake() ([]byte, bool) {
	select {
	case <-b.free:
		if buffer, ok := b.idle.Get().(*[]byte); ok {
			return (*buffer)[:0], true
		}
		return nil, true
	default:
		return nil, false
	}
}

// Return gives back a buffer, or another in its place.
func (b *Buffers) Return(buffer []byte) {
	b.idle.Put(&buffer)
	b.free <- struct{}{}
}

// ReadAhead is like [File.Stream], but fetches what comes next in parallel, as far as
// the budget allows.
func (f *File) ReadAhead(ctx context.Context, budget *Budget, offset, length int64) (io.ReadCloser, error) {
	if length <= chunkSize {
		return f.Stream(ctx, offset, length)
	}
	r := &readAhead{file: f, budget: budget, start: offset, next: offset, end: rangeEnd(offset, length)}
	r.ctx, r.cancel = context.WithCancel(ctx)
	budget.streams.Add(1)
	r.release = sync.OnceFunc(r.returnBuffers)
	if err := r.advance(); err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

type readAhead struct {
	ctx     context.Context
	cancel  context.CancelFunc
	release func()
	file    *File
	budget  *Budget

	start, next, end int64 // nothing from next on has been requested
	current          io.ReadCloser
	missing          int64 // the bytes of current that are yet to be read
	queue            []*chunk
	err              error
}

// chunk is a piece of the file that is fetched in the background.
type chunk struct {
	bytes.Reader
	buffer  []byte
	buffers *Buffers
	done    chan struct{}
	err     error
}

func (c *chunk) fetch(ctx context.Context, file *File, offset int64) {
	defer close(c.done)
	body, err := file.Stream(ctx, offset, int64(len(c.buffer)))
	if c.err = err; err != nil {
		return
	}
	defer body.Close()
	n, err := io.ReadFull(body, c.buffer)
	if c.Reset(c.buffer[:n]); err != io.EOF && err != io.ErrUnexpectedEOF { //nolint:errorlint // As ReadFull returns them.
		c.err = err
	}
}

func (c *chunk) Close() error {
	<-c.done
	c.buffers.Return(c.buffer)
	return nil
}

func (r *readAhead) Read(p []byte) (int, error) {
	for r.err == nil {
		n, err := r.current.Read(p)
		r.missing -= int64(n)
		if n > 0 || err == nil {
			return n, nil
		}
		if r.err = err; err == io.EOF && r.missing == 0 {
			r.err = r.advance()
		}
	}
	r.release()
	return 0, r.err
}

// advance moves on to the next piece, and keeps the queue behind it full.
func (r *readAhead) advance() (err error) {
	r.closeCurrent()
	if version := r.file.version.Load(); version != nil {
		r.end = min(r.end, version.Size)
	}
	if len(r.queue) > 0 {
		r.fillQueue()
		head := r.queue[0]
		<-head.done
		r.current, r.missing, r.queue = head, int64(len(head.buffer)), r.queue[1:]
		return head.err
	}
	if r.next >= r.end {
		return io.EOF
	}
	// With no memory to spare, ever longer requests make the waits between them rare.
	offset := r.next
	r.missing = min(r.end-offset, max(chunkSize, min(offset-r.start, longestDirectRequest)))
	if rest := r.end - offset; rest <= shortRest {
		r.missing = max(r.missing, rest-int64(r.budget.available())*chunkSize)
	}
	r.next += r.missing
	r.fillQueue()
	r.current, err = r.file.Stream(r.ctx, offset, r.missing)
	return err
}

func (r *readAhead) fillQueue() {
	for r.next < r.end && len(r.queue) < r.budget.share() {
		buffer, ok := r.budget.buffers.TryTake()
		if !ok {
			return
		}
		if buffer == nil {
			buffer = make([]byte, chunkSize)
		}
		c := &chunk{buffer: buffer[:min(chunkSize, r.end-r.next)], buffers: r.budget.buffers, done: make(chan struct{})}
		go c.fetch(r.ctx, r.file, r.next)
		r.next += int64(len(c.buffer))
		r.queue = append(r.queue, c)
	}
}

func (r *readAhead) closeCurrent() {
	if r.current != nil {
		_ = r.current.Close()
		r.current = nil
	}
}

func (r *readAhead) returnBuffers() {
	r.closeCurrent() // Before the cancel, so that a finished connection can be reused.
	r.cancel()
	for _, c := range r.queue {
		_ = c.Close()
	}
	r.budget.streams.Add(-1)
}

func (r *readAhead) Close() error {
	r.err = io.ErrClosedPipe
	r.release()
	return nil
}
