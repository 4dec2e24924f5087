package tui

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

const (
	// largestKeys is how many keys each state lists, and defaultTop how many the command does.
	largestKeys, defaultTop = 100, 10
	// batchBytes is the least that is counted in one go. A scan that is stopped takes up again at its batch.
	batchBytes = 64 << 20
)

// census counts the operators that the view on top shows, and keeps the figures for all views.
type census struct {
	b       *browser
	sp      *savepoint.Savepoint
	tallies map[*savepoint.Operator]*tally
	wanted  []*savepoint.Operator
	changed func()
	scan    task
	// news is true if there are figures that the view has not been told of. It hears of them at the pace of the screen, not of the scan.
	news atomic.Bool
}

// tally is what is known of one operator.
type tally struct {
	listed bool // its headers have been read
	states []*savepoint.State
	// left are the batches of handles that are still to count. settled covers the others, and stats the running one too.
	left           [][]*savepoint.Handle
	settled, stats *inspect.Stats
	damage         []error
	// latest is what the running batch has for stats. Each run has its own, so a stopped one can no longer reach it.
	latest *atomic.Pointer[inspect.Stats]
}

func newCensus(b *browser, sp *savepoint.Savepoint) *census {
	c := &census{b: b, sp: sp, tallies: map[*savepoint.Operator]*tally{}}
	for _, op := range sp.Operators {
		t := &tally{settled: c.sum(largestKeys), stats: c.sum(largestKeys), latest: new(atomic.Pointer[inspect.Stats])}
		room := int64(0)
		for _, h := range op.Handles {
			if room <= 0 {
				t.left, room = append(t.left, nil), batchBytes
			}
			t.left[len(t.left)-1], room = append(t.left[len(t.left)-1], h), room-h.Bytes
		}
		c.tallies[op] = t
	}
	return c
}

// sum adds up figures, and shares no memory with them.
func (c *census) sum(top int, parts ...*inspect.Stats) *inspect.Stats {
	var all inspect.Stats
	for _, part := range parts {
		all.States, all.Findings = append(all.States, part.States...), append(all.Findings, part.Findings...)
	}
	sum := &inspect.Stats{AsOf: c.b.options.Now.UnixMilli(), Top: top, States: []*inspect.StateStats{}, Findings: []report.Finding{}}
	sum.Merge(&all)
	return sum
}

// want counts operators, and calls changed whenever there is more to show.
func (c *census) want(operators []*savepoint.Operator, changed func()) {
	// Small operators take no time. After them, the largest are the ones that people came for.
	c.wanted, c.changed = slices.SortedStableFunc(slices.Values(operators), func(a, b *savepoint.Operator) int {
		if min(a.Bytes, b.Bytes) < batchBytes {
			return cmp.Compare(a.Bytes, b.Bytes)
		}
		return cmp.Compare(b.Bytes, a.Bytes)
	}), changed
	c.tell()
	c.advance()
}

// tell passes the figures so far on to the view.
func (c *census) tell() {
	c.news.Store(false)
	for _, op := range c.wanted {
		c.tallies[op].catchUp()
	}
	c.changed()
}

func (t *tally) catchUp() {
	if latest := t.latest.Swap(nil); latest != nil && latest.Rows >= t.stats.Rows { // A batch that starts again must first get as far.
		t.stats = latest
	}
}

func (c *census) advance() {
	if slices.ContainsFunc(c.wanted, func(op *savepoint.Operator) bool { return !c.tallies[op].listed }) {
		c.list(c.wanted)
	} else if at := slices.IndexFunc(c.wanted, func(op *savepoint.Operator) bool { return len(c.tallies[op].left) > 0 }); at >= 0 {
		c.count(c.wanted[at])
	} else if c.news.Load() {
		c.tell()
	}
}

func (c *census) list(operators []*savepoint.Operator) {
	fetch(c.b, &c.scan, func(ctx context.Context) (map[*savepoint.Operator][]*savepoint.State, error) {
		if len(operators) > 1 {
			_ = c.sp.ReadHeaders(ctx) // The count meets the same damage, and reports it in its place.
		}
		states := map[*savepoint.Operator][]*savepoint.State{}
		for _, op := range operators {
			states[op], _ = op.States(ctx)
		}
		return states, nil
	}, func(states map[*savepoint.Operator][]*savepoint.State, _ error) {
		for op, found := range states {
			c.tallies[op].listed, c.tallies[op].states = true, found
		}
		c.tell()
		c.advance()
	})
}

func (c *census) count(op *savepoint.Operator) {
	t := c.tallies[op]
	t.latest = new(atomic.Pointer[inspect.Stats])
	batch, settled, latest, batchDone := t.left[0], t.settled, t.latest, follow(c.sp)
	c.scan.start(c.b, func(ctx context.Context, _ func(posted)) posted {
		q := savepoint.Query{Operator: op.ID.String(), Handles: func(h *savepoint.Handle) bool { return slices.Contains(batch, h) }}
		stats, err := inspect.CollectStats(ctx, c.sp, q, inspect.StatsOptions{Top: largestKeys, AsOf: c.b.options.Now, Partial: func(partial *inspect.Stats) {
			latest.Store(c.sum(largestKeys, settled, partial))
			c.news.Store(true)
		}})
		return func() {
			t.catchUp()
			c.news.Store(true)
			switch t.left = t.left[1:]; {
			case err == nil:
				t.settled = c.sum(largestKeys, settled, stats)
				t.stats = t.settled
			case len(batch) > 1: // Only the damaged handles are given up.
				t.left, t.stats = append(slices.Collect(slices.Chunk(batch, 1)), t.left...), settled
			default:
				t.settled, t.damage = t.stats, append(t.damage, err)
			}
			c.advance()
		}
	})
	c.scan.progress = func() float64 {
		var total, left int64
		for _, op := range c.wanted {
			total += op.Bytes
			for _, waiting := range c.tallies[op].left {
				left += bytesOf(waiting)
			}
		}
		return share(total-left, total) + batchDone()*share(bytesOf(batch), total)
	}
}

func bytesOf(handles []*savepoint.Handle) (total int64) {
	for _, h := range handles {
		total += h.Bytes
	}
	return total
}

// exact reports whether every row has been counted.
func (t *tally) exact() bool { return len(t.left)+len(t.damage)+len(t.stats.Findings) == 0 }

// figure qualifies a count or size by how far the scan has come.
func (t *tally) figure(cell report.Cell) report.Cell {
	switch {
	case t.exact():
		return cell
	case cell.Number == 0:
		return report.Unknown()
	}
	return atLeast(cell)
}

// of returns a state's figures so far.
func (t *tally) of(state *savepoint.State) *inspect.StateStats {
	for _, stats := range t.stats.States {
		if stats.State == state.Name && stats.Kind == state.Kind {
			return stats
		}
	}
	return new(inspect.StateStats)
}

// problems describes the rows that could not be counted.
func (t *tally) problems(width int) []string {
	var lines []string
	for _, err := range t.damage {
		lines = append(lines, errorLines(err, width)...)
	}
	return append(lines, findingLines(t.stats.Findings, width)...)
}

// counting is the part of a view that shows the census.
type counting struct {
	s         *snapshot
	operators []*savepoint.Operator
	refresh   func()
}

func (c counting) show()            { c.s.census.want(c.operators, c.refresh) }
func (c counting) hide()            { c.s.census.scan.stop() }
func (c counting) activity() string { return c.s.census.scan.activity("counting") }

func (c counting) sample() {
	if c.s.census.news.Load() {
		c.s.census.tell()
	}
}

// figures are those of each operator so far. Nothing changes them, so any goroutine may read them.
func (c counting) figures() (parts []*inspect.Stats) {
	for _, op := range c.operators {
		parts = append(parts, c.s.census.tallies[op].stats)
	}
	return parts
}

// incomplete says why the figures are not those that stats would print, or is nil.
func (c counting) incomplete() error {
	for _, op := range c.operators {
		if t := c.s.census.tallies[op]; len(t.left) > 0 {
			return errUnfinished
		} else if len(t.damage) > 0 {
			return t.damage[0]
		}
	}
	return nil
}

func (c counting) wholeStats(top int) func() (reader, error) {
	return func() (reader, error) {
		parts := c.figures()
		return func(context.Context) (result, error) { return c.s.census.sum(top, parts...), nil }, c.incomplete()
	}
}
