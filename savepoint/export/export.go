// Package export writes a snapshot's rows as JSON Lines, CSV or Parquet.
//
// [JSONLines] and [CSV] write to a stream. [Save] writes a file, or a directory with a file for each
// state, to any store.
package export

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// Options adjust an export.
type Options struct {
	// Limit, if positive, stops the export after so many rows.
	Limit int64
}

// Result says what an export wrote.
type Result struct {
	Rows int64
	// Overflowed counts the rows of a table that have a value in their "overflow" column: it holds, as
	// JSON, each part of the row that its own columns cannot hold exactly.
	Overflowed int64
	// Files are the locations that [Save] wrote rows to.
	Files []string
	// Findings name the rows that could not be reached. If there are any, the export is incomplete.
	Findings []report.Finding
}

// A job is one export.
type job struct {
	sp      *savepoint.Savepoint
	query   savepoint.Query
	options Options

	rows, overflowed atomic.Int64
	losses           savepoint.Losses
}

func (j *job) result() Result {
	return Result{Rows: j.rows.Load(), Overflowed: j.overflowed.Load(), Findings: j.losses.Findings()}
}

// A sink takes the rows of one worker.
type sink interface {
	add(*savepoint.Row) error
	// close writes out what it holds.
	close() error
}

// A file takes batches from several workers at once.
type file interface {
	newBatch() batch
	finish() error
}

// A batch is rows on their way to a file.
type batch interface {
	sink
	// size is about how much memory it holds.
	size() int
}

var errLimit = errors.New("the limit is reached")

// scan sends the rows of q to sinks, each of which may hold so many bytes. It stops at the first damage.
func (j *job) scan(ctx context.Context, q savepoint.Query, newSink func(budget int) sink) error {
	splits, err := j.sp.Splits(ctx, q)
	if err != nil {
		return err
	}
	const leastBudget = 2 << 20
	budget := j.sp.Options().Memory / 5 // The readers need theirs, and the collector its slack.
	sinks := make([]sink, min(j.workers(splits), max(1, int(budget/leastBudget))))
	idle := make(chan *sink, len(sinks))
	for i := range sinks {
		idle <- &sinks[i]
	}
	err = scan.Each(ctx, splits, len(sinks), func(ctx context.Context, _ int, split savepoint.Split) error {
		out := <-idle
		defer func() { idle <- out }()
		if *out == nil { // Sinks that one goroutine made would share cache lines.
			*out = newSink(int(budget) / len(sinks))
		}
		return j.scanSplit(ctx, split, *out)
	})
	sinks = slices.DeleteFunc(sinks, func(out sink) bool { return out == nil })
	if errors.Is(err, errLimit) {
		err = nil
	}
	// The rows ahead of any damage are still written.
	closeErr := scan.Each(ctx, sinks, len(sinks), func(_ context.Context, _ int, out sink) error { return out.close() })
	if err != nil {
		return err
	}
	return closeErr
}

func (j *job) scanSplit(ctx context.Context, split savepoint.Split, out sink) (err error) {
	written, left := int64(0), int64(math.MaxInt64)
	if j.options.Limit > 0 {
		if left = j.options.Limit - j.rows.Load(); left == 0 {
			return errLimit
		}
	}
	split.Rows(ctx)(func(row *savepoint.Row, readErr error) bool { // A range loop would check more for each row.
		if readErr != nil {
			err = j.losses.Absorb(readErr)
			return err == nil
		}
		if failure := out.add(row); failure != nil {
			err = failure
			return false
		}
		written++
		return written < left
	})
	if written == left {
		err = errLimit
	}
	j.rows.Add(written)
	return err
}

// workers gives up parallelism where it gains little, so that such output is the same on every run.
func (j *job) workers(splits []savepoint.Split) int {
	const worthParallel = 2 << 20
	var total int64
	for _, split := range splits {
		total += split.Bytes
	}
	if j.options.Limit > 0 || total < worthParallel {
		return 1
	}
	return min(j.sp.Options().Jobs, len(splits))
}

// states lists the states that the query selects. They are the same for every shard.
func (j *job) states(ctx context.Context) (selected []*savepoint.State, err error) {
	operators := j.sp.Operators
	if j.query.Operator != "" {
		op, err := j.sp.Operator(j.query.Operator)
		if err != nil {
			return nil, err
		}
		operators = []*savepoint.Operator{op}
	}
	const readers = 8
	err = scan.Run(ctx, operators, readers, func(ctx context.Context, op *savepoint.Operator) ([]*savepoint.State, error) {
		if j.query.Handles != nil && !slices.ContainsFunc(op.Handles, j.query.Handles) {
			return nil, nil
		}
		return op.States(ctx)
	}, func(_ *savepoint.Operator, states []*savepoint.State) error {
		selected = append(selected, slices.DeleteFunc(states, func(s *savepoint.State) bool { return !j.query.Selects(s) })...)
		return nil
	})
	if err == nil && len(selected) == 0 {
		_, err = j.sp.Splits(ctx, j.query) // It says what is wrong with a state's name or a key.
	}
	return selected, err
}
