package tui

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint"
)

// rowSource reads any page of a query's rows, in either direction, and holds no rows between pages.
//
// Stored rows can be read only forwards, from the start of a key group. So the query is cut into
// small units, and a page is found by reading its unit again and counting rows, which decodes none.
// Only the next page forwards is cheaper: it goes on from a bookmark.
type rowSource struct {
	sp     *savepoint.Savepoint
	query  savepoint.Query
	units  []savepoint.Split
	filter func() func(*savepoint.Row) (bool, error) // nil keeps every row
	// bookmark is the scan that gave the last page forwards.
	bookmark atomic.Pointer[bookmark]
}

// newRowSource cuts units of about unitBytes, unless one key group is larger.
func newRowSource(ctx context.Context, sp *savepoint.Savepoint, q savepoint.Query, unitBytes int64) (*rowSource, error) {
	s := &rowSource{sp: sp, query: q, filter: q.Filter}
	q.Filter, q.SizesOnly = nil, q.Filter == nil
	splits, err := sp.Splits(ctx, q)
	for _, split := range splits {
		groups, pieces := split.KeyGroups, 1
		if _, err := split.Handle.Header(ctx); err == nil && split.Handle.Keyed() { // One error says it all for a handle that does not open.
			pieces = min(groups.Len(), int(split.Bytes/unitBytes)+1)
		}
		split.Bytes /= int64(pieces)
		for i := range pieces {
			if pieces > 1 {
				piece := keygroup.RangeOf(i, pieces, groups.Len())
				split.KeyGroups = keygroup.Range{First: groups.First + piece.First, Last: groups.First + piece.Last}
			}
			s.units = append(s.units, split)
		}
	}
	return s, err
}

// request asks for the rows next to an anchor, which is not among them.
type request struct {
	anchor   rank
	backward bool
	bySize   bool
	count    int
}

// The anchors before the first row and after the last, in either order.
var (
	beforeAll = rank{position{0, -1}, math.MaxInt64}
	afterAll  = rank{position{math.MaxInt, 0}, -1}
)

// page is the answer to a request so far, in the order shown.
type page struct {
	entries []entry
	// searched counts the units that have been read, of units.
	searched, units int
}

// read reports the page as it grows. It is short only if the rows end.
func (s *rowSource) read(ctx context.Context, r request, report func(page)) (page, error) {
	if r.bySize {
		return s.readBySize(ctx, r, report)
	}
	var order []int
	for unit := range s.units {
		if !r.backward && unit >= r.anchor.unit || r.backward && (position{unit, 0}).compare(r.anchor.position) < 0 {
			order = append(order, unit)
		}
	}
	if r.backward {
		slices.Reverse(order)
	}
	found := page{units: len(order)}
	// Mostly the first unit fills the page. Where rows are rare, ever more units are searched at once.
	for jobs := 1; found.searched < len(order) && len(found.entries) < r.count; jobs = min(2*jobs, s.sp.Options().Jobs) {
		wave, wanted := order[found.searched:min(found.searched+jobs, len(order))], r.count-len(found.entries)
		results := make([][]entry, len(wave))
		err := scan.Each(ctx, wave, jobs, func(ctx context.Context, i, unit int) error {
			if r.backward {
				results[i] = s.lastOf(ctx, unit, r.anchor.position, wanted)
				return nil
			}
			results[i] = s.firstOf(ctx, unit, r.anchor.position, wanted, func(early []entry) {
				if i == 0 {
					report(page{slices.Concat(found.entries, early), found.searched, found.units})
				}
			})
			return nil
		})
		if err != nil {
			return page{}, err
		}
		if found.searched += len(wave); r.backward {
			slices.Reverse(results)
			all := slices.Concat(append(results, found.entries)...)
			found.entries = all[max(len(all)-r.count, 0):]
		} else {
			all := slices.Concat(found.entries, slices.Concat(results...))
			found.entries = all[:min(len(all), r.count)]
		}
		report(found)
	}
	return found, nil
}

// each visits the rows of a unit that candidate accepts and the filter keeps, and every error among them.
// candidate is asked first and sees all rows; either ends the scan by returning false for more.
func (s *rowSource) each(ctx context.Context, unit int, candidate func(rank) (wanted, more bool), visit func(position, *savepoint.Row, error) (more bool)) {
	var keep func(*savepoint.Row) (bool, error)
	if s.filter != nil {
		keep = s.filter()
	}
	at := position{unit, -1}
	for row, err := range s.units[unit].Rows(ctx) {
		at.ordinal++
		size := int64(errorSize)
		if err == nil {
			size = row.Size()
		}
		wanted, more := candidate(rank{at, size})
		if wanted && err == nil && keep != nil {
			wanted, err = keep(row)
			wanted = wanted || err != nil
		}
		if !more || wanted && !visit(at, row, err) {
			return
		}
	}
}

// lastOf returns the last count rows of a unit that come before a position.
// It first finds out where those start, so as to decode no others.
func (s *rowSource) lastOf(ctx context.Context, unit int, before position, count int) (found []entry) {
	start := before.ordinal - int64(count)
	if s.filter != nil || unit != before.unit {
		recent, seen := make([]int64, count), 0
		s.each(ctx, unit, func(r rank) (bool, bool) { return true, r.compare(before) < 0 }, func(at position, _ *savepoint.Row, _ error) bool {
			recent[seen%count] = at.ordinal
			seen++
			return true
		})
		if seen == 0 {
			return nil
		}
		start = recent[max(seen-count, 0)%count]
	}
	s.each(ctx, unit, func(r rank) (bool, bool) { return r.ordinal >= start, r.compare(before) < 0 }, func(at position, row *savepoint.Row, err error) bool {
		found = append(found, newEntry(at, row, err))
		return len(found) < count
	})
	return found
}

// readBySize reads every unit, and keeps the rows that come nearest to the anchor.
func (s *rowSource) readBySize(ctx context.Context, r request, report func(page)) (page, error) {
	order := largestFirst
	if r.backward {
		order = func(a, b rank) int { return largestFirst(b, a) }
	}
	var mu sync.Mutex
	var nearest []entry
	var farthest atomic.Pointer[rank] // of a full page: what lies beyond it is not even decoded
	trim := func() {
		slices.SortFunc(nearest, func(a, b entry) int { return order(a.rank, b.rank) })
		if len(nearest) >= r.count {
			nearest = nearest[:r.count]
			farthest.Store(new(nearest[r.count-1].rank))
		}
	}
	found := page{units: len(s.units)}
	err := scan.Each(ctx, s.units, s.sp.Options().Jobs, func(ctx context.Context, unit int, _ savepoint.Split) error {
		s.each(ctx, unit, func(candidate rank) (bool, bool) {
			limit := farthest.Load()
			return order(candidate, r.anchor) > 0 && (limit == nil || order(candidate, *limit) < 0), true
		}, func(at position, row *savepoint.Row, err error) bool {
			e := newEntry(at, row, err)
			if row != nil {
				e.size = row.Size() // Even if the filter failed on it, or the next page would have it again.
			}
			mu.Lock()
			defer mu.Unlock()
			if nearest = append(nearest, e); len(nearest) >= 2*r.count {
				trim()
			}
			return true
		})
		mu.Lock()
		defer mu.Unlock()
		trim()
		if found.entries = slices.Clone(nearest); r.backward {
			slices.Reverse(found.entries)
		}
		found.searched++
		report(found)
		return nil
	})
	return found, err
}

// whole reads a row again, with its value however large.
func (s *rowSource) whole(ctx context.Context, at position) (*savepoint.Row, error) {
	unit, q := s.units[at.unit], s.query
	q.Filter, q.Handles = nil, func(h *savepoint.Handle) bool { return h == unit.Handle }
	splits, err := s.sp.Splits(ctx, q)
	if err == nil && len(splits) > 0 {
		splits[0].KeyGroups = unit.KeyGroups
		left := at.ordinal
		for row, err := range splits[0].Rows(ctx) {
			if left--; left < 0 && err != nil {
				return nil, err
			} else if left < 0 {
				return row.Clone(), nil
			}
		}
	}
	return nil, cmp.Or(err, errors.New("the row is gone: the snapshot has changed since it was opened"))
}
