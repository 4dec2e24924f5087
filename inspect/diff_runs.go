package inspect

import (
	"bytes"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// takeRun matches a run of a key's rows with the old runs of that key, which need not end where it does.
func (s *stepper) takeRun(now *record) error {
	misses := 0
	for now.run.Rows > 0 {
		e, err := s.seekRun(now)
		if e == nil {
			return err
		}
		old := s.table.record(e)
		if err := s.pairRuns(old, now, &misses); err != nil {
			return err
		}
		if old.run.Rows == 0 {
			s.table.use(e)
		}
	}
	return nil
}

// seekRun returns nil if there is no such old run, and has then dealt with the new.
func (s *stepper) seekRun(now *record) (*tableEntry, error) {
	const strays = 2 // Rows at the border of a read come on their own.
	e := s.table.seek(now.identity)
	if e == nil && s.usedUp(strays) {
		if err := s.slide(); err != nil {
			return nil, err
		}
		e = s.table.seek(now.identity)
	}
	if e == nil {
		s.misses++
		return nil, s.unmatched(newSide, now)
	}
	s.misses = 0
	return e, nil
}

// pairRuns goes on until one run is empty. misses counts the new map entries since the last that had an old one.
func (s *stepper) pairRuns(old, now *record, misses *int) (err error) {
	a, b := old.run, now.run
	for err == nil && a.Rows > 0 && b.Rows > 0 {
		switch {
		case a.Index < b.Index:
			err = s.leaveRows(oldSide, old, min(a.Rows, b.Index-a.Index))
		case a.Index > b.Index:
			err = s.leaveRows(newSide, now, min(b.Rows, a.Index-b.Index))
		case s.dropEqualRows(old, now):
			*misses = 0
		default:
			err = s.pairFirstRows(old, now, misses)
		}
	}
	return err
}

// dropEqualRows counts the rows that both runs start with, and reports whether that has emptied one.
func (s *stepper) dropEqualRows(old, now *record) bool {
	a, b := old.run, now.run
	var equal layout.Portion
	switch n := wire.CommonPrefix(a.Data, b.Data); {
	case n == len(a.Data) && a.Rows <= b.Rows:
		equal = a.Whole()
	case n == len(b.Data) && b.Rows <= a.Rows:
		equal = b.Whole()
	default:
		equal = a.Within(&s.unpackers[oldSide].reader, n, b.Rows)
	}
	s.dropEqual(old, now, equal)
	return a.Rows == 0 || b.Rows == 0
}

func (s *stepper) dropEqual(old, now *record, equal layout.Portion) {
	counts := &s.counts[s.forms[now.form].pair.index]
	for side, r := range [...]*record{old, now} {
		r.run.Drop(equal)
		counts.count(side, equal.Rows, equal.Size)
	}
}

func (s *stepper) pairFirstRows(old, now *record, misses *int) error {
	before := [2]layout.Run{*old.run, *now.run}
	a, b := s.firstRow(oldSide, old), s.firstRow(newSide, now)
	if bytes.Equal(a.identity, b.identity) {
		*misses = 0
		return s.compare(a, b)
	}
	// An entry was added or removed. Searching ever further, but ever less often, keeps the cost per row flat.
	if *old.run = before[oldSide]; *misses&(*misses-1) == 0 {
		if passed, worthIt := s.search(*old.run, s.unpackers[newSide].element.MapKey, 2**misses+4); worthIt {
			*now.run = before[newSide]
			return s.leaveRows(oldSide, old, passed)
		}
	}
	*misses++
	return s.left.add(newSide, b)
}

// search counts the entries before mapKey, up to most. Passing them is worth it if that key follows, or the run's end.
func (s *stepper) search(run layout.Run, mapKey []byte, most int) (passed int, worthIt bool) {
	for u := &s.unpackers[oldSide]; passed < most && run.Rows > 0; passed++ {
		if run.Next(&u.reader, &u.element); bytes.Equal(u.element.MapKey, mapKey) {
			return passed, true
		}
	}
	return passed, run.Rows == 0
}

func (s *stepper) leaveRows(side int, r *record, rows int) (err error) {
	for ; rows > 0 && err == nil; rows-- {
		err = s.left.add(side, s.firstRow(side, r))
	}
	return err
}
