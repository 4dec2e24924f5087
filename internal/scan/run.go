// Package scan spreads units of work over a bounded number of workers.
package scan

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each runs work on every unit, in order of starting, with at most jobs running at once.
// The first error cancels the rest and is returned. A worker's panic reaches the caller's
// goroutine, where deferred work such as restoring the terminal can still run.
func Each[U any](ctx context.Context, units []U, jobs int, work func(ctx context.Context, index int, unit U) error) error {
	group, inner := errgroup.WithContext(ctx)
	var crash atomic.Pointer[string]
	var started atomic.Int64
	for range min(max(jobs, 1), len(units)) {
		group.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					crash.CompareAndSwap(nil, new(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
					err = errors.New("a worker panicked")
				}
			}()
			for err == nil && inner.Err() == nil {
				i := int(started.Add(1)) - 1
				if i >= len(units) {
					break
				}
				err = work(inner, i, units[i])
			}
			return err
		})
	}
	err := group.Wait()
	if report := crash.Load(); report != nil {
		panic(*report)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// Run is Each for work with a result. collect gets the results one at a time, in the order of the units.
func Run[U, R any](ctx context.Context, units []U, jobs int, work func(context.Context, U) (R, error), collect func(U, R) error) error {
	var mu sync.Mutex
	waiting, next := map[int]R{}, 0
	return Each(ctx, units, jobs, func(ctx context.Context, index int, unit U) error {
		result, err := work(ctx, unit)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		waiting[index] = result
		for result, ready := waiting[next]; ready && err == nil; result, ready = waiting[next] {
			delete(waiting, next)
			err = collect(units[next], result)
			next++
		}
		return err
	})
}
