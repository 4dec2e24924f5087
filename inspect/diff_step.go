package inspect

import (
	"context"
	"iter"
	"slices"
)

// stepper slides a window over the old records while it reads the new. One backend keeps its rows
// in much the same order, so little is left over for another try.
type stepper struct {
	*matcher
	left *leftovers
	fill func() (error, bool)
	// ended means that the window has the last of the old records, and whole that it has all.
	ended, whole bool
	misses       int // since the last match
	bundled      int // the new rows that came in bundles
}

const (
	windowSize    = 512 << 10 // for old records that do not fit in memory
	windowEntries = 8
	patience      = 64 // misses, beyond one for each old record ahead, before the window counts as used up
)

// matchInStep gives left the records that it finds no match for. If the old ones are likely to fit in memory, their order does not matter.
func (m *matcher) matchInStep(ctx context.Context, sources [2][]recordSource, oldBytes int64, left *leftovers) error {
	s, size := &stepper{matcher: m, left: left}, m.budget
	if oldBytes > m.budget {
		size = min(windowSize, m.budget/2)
	}
	m.table.arena = slices.Grow(m.table.arena, int(min(size, oldBytes+oldBytes/4))) // Growing it in steps would touch five times the memory.
	var stop func()
	s.fill, stop = iter.Pull(func(yield func(error) bool) {
		open := true
		err := readAll(ctx, sources[oldSide], func(r *record) error {
			t := &m.table
			// A value that fills the window by itself is not copied: its scan waits here.
			borrowed := int64(len(r.value)) > m.budget/2
			if t.add(r, borrowed); borrowed || t.size() > size && (len(t.entries) >= windowEntries || t.size() > m.budget/2) {
				if open = yield(nil); !open {
					return context.Canceled
				}
			}
			return nil
		})
		s.ended = true
		_ = open && yield(err)
	})
	defer stop()
	err := s.slide()
	if s.whole = s.ended; err == nil {
		err = readAll(ctx, sources[newSide], s.take)
	}
	for err == nil && !s.ended {
		err = s.slide()
	}
	if err == nil {
		err = s.empty()
	}
	if s.bundled > 0 && left.rows > s.bundled {
		m.unit.operator.scattered.Store(true)
	}
	return err
}

func (s *stepper) slide() error {
	err := s.empty()
	if s.misses = 0; err == nil {
		err, _ = s.fill()
	}
	return err
}

func (s *stepper) empty() error {
	defer s.table.reset()
	return s.table.eachUnmatched(func(old *record) error { return s.unmatched(oldSide, old) })
}

// usedUp reports whether to slide, given how many old records may be passed over.
func (s *stepper) usedUp(spare int) bool {
	ahead := len(s.table.entries) - s.table.next
	return !s.ended && (ahead <= spare || s.misses > ahead+patience)
}

func (s *stepper) take(now *record) error {
	switch {
	case now.run == nil:
	case now.run.IsBundle():
		return s.takeBundle(now)
	default:
		return s.takeRun(now)
	}
	if s.usedUp(0) {
		if err := s.slide(); err != nil {
			return err
		}
	}
	if e := s.table.take(now.identity); e != nil {
		s.misses = 0
		return s.compare(s.table.record(e), now)
	}
	s.misses++
	return s.unmatched(newSide, now)
}

func (s *stepper) unmatched(side int, r *record) (err error) {
	switch {
	case r.run == nil && s.whole && !s.unit.hasRuns(s.forms[r.form].pair): // Otherwise the row may lie in a run.
		return s.onlyOn(side, r)
	case r.run == nil:
		return s.left.add(side, r)
	case !r.run.IsBundle():
		return s.leaveRows(side, r, r.run.Rows)
	}
	for err == nil && r.run.Rows > 0 {
		err = s.unmatched(side, s.firstKey(side, r))
	}
	return err
}
