package tui

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/stateinspect/stateinspect/savepoint"
)

// posted is a change that a task asks the program's goroutine to make.
type posted func()

// task is background work that can be stopped or replaced. The zero value is idle.
type task struct {
	running bool
	cancel  context.CancelFunc
	// progress, if set, gives the share of the work that is done.
	progress func() float64
}

// start stops any earlier run, and then runs work. What work posts after a stop is dropped.
// The function that it returns is its last post, and is applied once the task counts as idle.
func (t *task) start(b *browser, work func(ctx context.Context, post func(posted)) posted) {
	t.stop()
	ctx, cancel := context.WithCancel(b.ctx)
	t.running, t.cancel, t.progress = true, cancel, nil
	unlessStopped := func(change posted) {
		if ctx.Err() == nil {
			change()
		}
	}
	b.running++
	b.workers.Go(func() {
		defer func() {
			if cause := recover(); cause != nil { // Bubble Tea restores the terminal only for a panic of its own goroutines.
				crash := fmt.Sprintf("%v\n%s", cause, debug.Stack())
				b.send(posted(func() { panic(crash) }))
			}
		}()
		finish := work(ctx, func(change posted) { b.send(posted(func() { unlessStopped(change) })) })
		b.send(posted(func() {
			b.running--
			unlessStopped(func() {
				t.stop()
				finish()
			})
		}))
	})
}

// fetch starts a task that has one result.
func fetch[T any](b *browser, t *task, read func(context.Context) (T, error), use func(T, error)) {
	t.start(b, func(ctx context.Context, _ func(posted)) posted {
		result, err := read(ctx)
		return func() { use(result, err) }
	})
}

func (t *task) stop() {
	if t.running {
		t.running = false
		t.cancel()
	}
}

// activity is such as "counting 42%", or empty if the task is idle.
func (t *task) activity(verb string) string {
	switch {
	case !t.running:
		return ""
	case t.progress == nil:
		return verb + "…"
	}
	return fmt.Sprintf("%s %d%%", verb, min(int(100*t.progress()), 99))
}

// follow measures the scans of sp that start from now on.
func follow(sp *savepoint.Savepoint) func() float64 {
	p := sp.Options().Progress
	if p == nil {
		return func() float64 { return 0 }
	}
	done, total := p.Done.Load(), p.Total.Load()
	return func() float64 {
		planned := p.Total.Load() - total
		return share(min(p.Done.Load()-done, planned), planned)
	}
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }
