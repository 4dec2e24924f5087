package inspect

import (
	"context"
	"iter"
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
}

const (
	windowSize    = 512 << 10 // stays in the processor's cache
	windowEntries = 8
	patience      = 64 // misses, beyond one for each old record ahead, before the window counts as used up
)

// matchInStep gives left the records that it finds no match for. If the old ones are likely to fit in memory, their order does not matter.
func (m *matcher) matchInStep(ctx context.Context, sources [2][]recordSource, oldBytes int64, left *leftovers) error {
	s, size := &stepper{matcher: m, left: left}, m.budget
	if oldBytes > m.budget {
		size = min(windowSize, m.budget/2)
	}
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
	if err != nil {
		return err
	}
	return s.empty()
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
	if now.run != nil {
		return s.takeRun(now)
	}
	if s.usedUp(0) {
		if err := s.slide(); err != nil {
			return err
		}
	}
	// Among runs, a row on its own is most likely inside one on the other side, and not worth a search.
	if e := s.table.take(now.identity, !s.forms[now.form].pair.folds); e != nil {
		s.misses = 0
		return s.compare(s.table.record(e), now)
	}
	s.misses++
	return s.unmatched(newSide, now)
}

func (s *stepper) unmatched(side int, r *record) error {
	switch {
	case r.run != nil:
		return s.leaveRows(side, r, r.run.Rows)
	case s.whole && !s.forms[r.form].pair.folds:
		return s.onlyOn(side, r)
	}
	return s.left.add(side, r)
}
