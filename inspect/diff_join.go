package inspect

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/scan"
)

// compareUnits runs the units side by side, but a whole large operator on its own, with every job.
func (d *differ) compareUnits(ctx context.Context) error {
	workers := make(chan *matcher, d.jobs)
	for range d.jobs {
		workers <- &matcher{differ: d, counts: make([]RowCounts, len(d.pairs))}
	}
	var small []*diffUnit
	for _, unit := range d.units {
		if unit.aligned || unit.bytes(oldSide) <= d.budget {
			small = append(small, unit)
		} else if err := d.compareUnit(ctx, unit, workers, d.jobs); err != nil {
			return err
		}
	}
	err := scan.Each(ctx, small, d.jobs, func(ctx context.Context, _ int, unit *diffUnit) error {
		return d.compareUnit(ctx, unit, workers, 1)
	})
	for range d.jobs {
		for i, counts := range (<-workers).counts {
			d.pairs[i].add(&counts)
		}
	}
	return err
}

// unitJoin is the comparison of one unit.
type unitJoin struct {
	*differ
	ctx      context.Context
	workers  chan *matcher
	parallel int // how many of them this unit may use
	hidden   [2]hiddenRows
	operator *operatorPair
	// Both sides must agree on whether a key's rows come as runs, and whole keys as bundles.
	runs, bundles bool

	growing sync.Mutex
	growth  *keyTable
}

func (d *differ) compareUnit(ctx context.Context, unit *diffUnit, workers chan *matcher, jobs int) error {
	u := &unitJoin{differ: d, ctx: ctx, workers: workers, parallel: jobs, growth: newKeyTable(d.budget)}
	defer u.growth.release()
	// Runs would send all that came or went to disk, where single rows are settled against an old side in memory.
	grown := unit.bytes(newSide) - unit.bytes(oldSide)
	u.runs = unit.bytes(oldSide) > d.budget || max(grown, -grown) < d.budget/8
	u.operator, u.bundles = unit.operator, u.runs && !unit.operator.scattered.Load()
	var sources [2][]recordSource
	for side, splits := range unit.splits {
		u.hidden[side].aligned = unit.aligned
		for _, split := range splits {
			sources[side] = append(sources[side], u.sourceOf(split, side))
		}
	}
	join := u.join
	if unit.aligned {
		join = u.joinInStep
	}
	if err := join(ctx, sources, unit.bytes(oldSide)); err != nil {
		return err
	}
	for side := range u.hidden {
		for _, err := range u.hidden[side].errors {
			_ = d.losses[side].Absorb(err)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return u.growth.drain(d.offerGrowth)
}

func (d *differ) offerGrowth(total keyTotal) {
	if total.bytes > 0 {
		d.grown.offer(total)
	}
}

var errTableFull = errors.New("the old records outgrow the budget")

// joinInStep is for sides that are likely to be in much the same order. oldBytes is a guess.
func (u *unitJoin) joinInStep(ctx context.Context, sources [2][]recordSource, oldBytes int64) error {
	var parts *partitions
	err := u.withMatcher(func(m *matcher) error {
		left := m.newLeftovers(oldBytes)
		err := m.matchInStep(ctx, sources, oldBytes, left)
		if parts = left.parts; err != nil {
			return err
		}
		return left.finish(ctx)
	})
	if parts == nil {
		return err
	}
	defer parts.file.Close()
	if err != nil {
		return err
	}
	return u.joinPartitions(ctx, parts)
}

// join matches in memory if the old records fit, and otherwise partition by partition. oldBytes is a guess.
func (u *unitJoin) join(ctx context.Context, sources [2][]recordSource, oldBytes int64) error {
	if oldBytes <= u.budget {
		if err := u.withMatcher(func(m *matcher) error { return m.match(ctx, sources) }); !errors.Is(err, errTableFull) {
			return err
		}
	}
	parts, err := newPartitions(oldBytes, u.budget)
	if err != nil {
		return err
	}
	defer parts.file.Close()
	if err := u.spillAll(ctx, sources, parts); err != nil {
		return err
	}
	return u.joinPartitions(ctx, parts)
}

func (u *unitJoin) joinPartitions(ctx context.Context, parts *partitions) error {
	return scan.Each(ctx, parts.bytes, u.parallel, func(ctx context.Context, i int, size int64) error {
		// Trying memory first ends the recursion: records that no hash can part fold into one entry.
		return u.join(ctx, [2][]recordSource{{parts.source(oldSide, i)}, {parts.source(newSide, i)}}, min(size, u.budget))
	})
}

func (u *unitJoin) spillAll(ctx context.Context, sources [2][]recordSource, parts *partitions) error {
	return scan.Each(ctx, slices.Concat(sources[:]...), u.parallel, func(ctx context.Context, i int, source recordSource) error {
		side := newSide
		if i < len(sources[oldSide]) {
			side = oldSide
		}
		return u.withMatcher(func(m *matcher) error {
			w := parts.writer(side, &m.spaces[0])
			if err := source(ctx, w.add); err != nil {
				return err
			}
			return w.flush()
		})
	})
}

func (u *unitJoin) withMatcher(work func(*matcher) error) error {
	m := <-u.workers
	defer func() { u.workers <- m }()
	m.unit = u
	m.table.reset()
	return work(m)
}
