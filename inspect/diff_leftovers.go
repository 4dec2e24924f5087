package inspect

import (
	"cmp"
	"context"
)

// leftovers holds the records that found no match in step: in memory while they fit, and then in partitions.
type leftovers struct {
	*matcher
	oldBytes int64 // of the unit
	thinAt   int64
	rows     int // that were added

	parts   *partitions
	writers [2]*partitionWriter
}

func (m *matcher) newLeftovers(oldBytes int64) *leftovers {
	m.held = [2][]byte{m.held[oldSide][:0], m.held[newSide][:0]}
	return &leftovers{matcher: m, oldBytes: oldBytes, thinAt: min(windowSize, m.budget/4)}
}

func (l *leftovers) size() int64 { return int64(len(l.held[oldSide]) + len(l.held[newSide])) }

func (l *leftovers) add(side int, r *record) (err error) {
	// A table takes up to two and a half times as much.
	most := l.budget / 3
	if l.rows++; l.parts == nil && l.size() > l.thinAt {
		err = l.thin()
		l.thinAt = max(l.thinAt, 2*l.size())
	}
	if l.parts == nil && err == nil && l.size()+int64(len(r.identity)+len(r.value)) > most {
		err = l.spill()
	}
	switch {
	case err != nil:
	case l.parts != nil:
		err = l.writers[side].add(r)
	default:
		l.held[side] = appendRecord(l.held[side], r)
	}
	return err
}

// thin matches the records that it holds, which suffices where only the entries of each map are in another order.
func (l *leftovers) thin() error {
	t := &l.spare
	t.reset()
	_ = eachRecord(l.held[oldSide], func(old *record) error { t.add(old, false); return nil })
	held := l.held[newSide]
	l.held = [2][]byte{l.held[oldSide][:0], held[:0]} // What is kept never overtakes what is read.
	keep := func(side int, r *record) error { l.held[side] = appendRecord(l.held[side], r); return nil }
	err := eachRecord(held, func(now *record) error {
		if e := t.take(now.identity); e != nil {
			return l.compare(t.record(e), now)
		}
		return keep(newSide, now)
	})
	return cmp.Or(err, t.eachUnmatched(func(old *record) error { return keep(oldSide, old) }))
}

func (l *leftovers) spill() (err error) {
	if l.parts, err = newPartitions(l.oldBytes, l.budget); err != nil {
		return err
	}
	for side, held := range l.held {
		l.writers[side] = l.parts.writer(side, &l.spaces[side])
		err = cmp.Or(err, eachRecord(held, l.writers[side].add))
	}
	return err
}

// finish settles the records in memory, or readies the partitions for a join.
func (l *leftovers) finish(ctx context.Context) error {
	if l.parts != nil {
		return cmp.Or(l.writers[oldSide].flush(), l.writers[newSide].flush())
	}
	err := cmp.Or(ctx.Err(), l.thin())
	for side := 0; side < len(l.held) && err == nil; side++ {
		err = eachRecord(l.held[side], func(r *record) error { return l.onlyOn(side, r) })
	}
	return err
}
