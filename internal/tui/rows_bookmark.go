package tui

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/stateinspect/stateinspect/savepoint"
)

// bookmark is a scan of one unit that waits behind the last row it gave, so that the next page need not read the unit from its start.
type bookmark struct {
	last  position
	close context.CancelFunc

	mu   sync.Mutex // held while the scan runs
	next func() ([]entry, bool)
	// count and early are those of the page under way.
	count int
	early func([]entry)
}

// firstOf returns the first count rows of a unit that come after a position. In a long search it shows early what it has.
func (s *rowSource) firstOf(ctx context.Context, unit int, after position, count int, early func([]entry)) []entry {
	mark := s.bookmark.Swap(nil)
	if mark == nil || mark.last != after || unit != after.unit {
		mark.drop()
		mark = s.newBookmark(ctx, unit, after)
	}
	detach := context.AfterFunc(ctx, mark.close)
	found := mark.page(count, early)
	if !detach() || len(found) < count {
		mark.drop()
		return found
	}
	mark.last = found[count-1].position
	if s.bookmark.Swap(mark).drop(); ctx.Err() != nil { // The view may have been left meanwhile.
		s.release()
	}
	return found
}

// release closes the files that are held open for the next page.
func (s *rowSource) release() { s.bookmark.Swap(nil).drop() }

func (m *bookmark) drop() {
	if m != nil {
		m.close()
	}
}

func (m *bookmark) page(count int, early func([]entry)) []entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count, m.early = count, early
	found, _ := m.next()
	return found
}

func (s *rowSource) newBookmark(ctx context.Context, unit int, after position) *bookmark {
	m := new(bookmark)
	ctx, m.close = context.WithCancel(context.WithoutCancel(ctx))
	var stop func()
	m.next, stop = iter.Pull(func(yield func([]entry) bool) { m.scan(ctx, s, unit, after, yield) })
	context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		stop()
	})
	return m
}

// scan yields full pages, and last a short one.
func (m *bookmark) scan(ctx context.Context, s *rowSource, unit int, after position, yield func([]entry) bool) {
	const patience, rowsPerLook = 50 * time.Millisecond, 256
	var found []entry
	shown, shownAt, more := 0, time.Now(), true
	s.each(ctx, unit, func(r rank) (bool, bool) {
		if (r.ordinal%rowsPerLook == 0 || r.size > largestPreviewed) && len(found) > shown && time.Since(shownAt) > patience {
			shown, shownAt = len(found), time.Now()
			m.early(found)
		}
		return r.compare(after) > 0, true
	}, func(at position, row *savepoint.Row, err error) bool {
		if found = append(found, newEntry(at, row, err)); len(found) == m.count {
			more = yield(found)
			found, shown, shownAt = nil, 0, time.Now()
		}
		return more
	})
	if more {
		yield(found)
	}
}
