package inspect

import (
	"bytes"
	"cmp"
	"context"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// matcher is one job's memory and counts.
type matcher struct {
	*differ
	unit   *unitJoin
	table  recordTable
	counts []RowCounts // by pair

	spaces    [2][]byte   // for partition writers
	held      [2][]byte   // for leftovers
	spare     recordTable // for leftovers too
	fetched   [2][]byte   // for large values
	unpackers [2]unpacker

	tape   value.Tape
	normal normalizer
	texts  [2][]byte
}

func readAll(ctx context.Context, sources []recordSource, visit func(*record) error) (err error) {
	for i := 0; i < len(sources) && err == nil; i++ {
		err = sources[i](ctx, visit)
	}
	return err
}

// match fails with errTableFull, before it has counted anything, if the old records do not fit in memory.
func (m *matcher) match(ctx context.Context, sources [2][]recordSource) error {
	err := readAll(ctx, sources[oldSide], func(r *record) error {
		if m.table.add(r, false); m.table.size() > m.budget && len(m.table.entries) > 1 {
			return errTableFull
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = readAll(ctx, sources[newSide], func(now *record) error {
		if e := m.table.take(now.identity); e != nil {
			return m.compare(m.table.record(e), now)
		}
		return m.onlyOn(newSide, now)
	})
	if err != nil {
		return err
	}
	return m.table.eachUnmatched(func(old *record) error { return m.onlyOn(oldSide, old) })
}

// onlyOn takes a row that the other side, which has been read, does not show.
func (m *matcher) onlyOn(side int, r *record) error {
	pair := m.forms[r.form].pair
	counts := &m.counts[pair.index]
	switch counts.count(side, 1, int(r.size)); {
	case m.unit.hidden[1-side].mayHold(pair, r.keyGroup):
		return nil
	case side == oldSide:
		counts.Removed++
		return m.differs(pair, r, nil)
	}
	counts.Added++
	return m.differs(pair, nil, r)
}

// compare takes two rows of one identity.
func (m *matcher) compare(old, now *record) error {
	oldForm, f := m.forms[old.form], m.forms[now.form]
	counts := &m.counts[f.pair.index]
	counts.count(oldSide, 1, int(old.size))
	counts.count(newSide, 1, int(now.size))
	if sameType := oldForm.valueType == f.valueType || unplaced(f.pair.Kind); !sameType || !sameBytes(old, now) {
		if err := m.fetch(old, now); err != nil {
			return err
		}
		if same, err := m.sameMeaning(old, now, sameType); err != nil {
			return err
		} else if !same {
			counts.Changed++
			return m.differs(f.pair, old, now)
		}
	}
	if old.lastAccess != now.lastAccess && oldForm.state.TTL && f.state.TTL {
		counts.Touched++
	}
	return nil
}

// sameBytes is false if only one value is digested.
func sameBytes(old, now *record) bool {
	if old.digested || now.digested {
		return old.digested == now.digested && string(old.value[:digestSize]) == string(now.value[:digestSize])
	}
	return string(old.value) == string(now.value)
}

// fetch reads the values of digested records. Either may be nil.
func (m *matcher) fetch(old, now *record) error {
	return cmp.Or(m.large.fetch(m.unit.ctx, old, &m.fetched[oldSide]), m.large.fetch(m.unit.ctx, now, &m.fetched[newSide]))
}

func (m *matcher) sameMeaning(old, now *record, sameType bool) (bool, error) {
	if sameType && sameBytes(old, now) { // One has just been fetched.
		return true, nil
	}
	m.tape.Reset()
	a, err := m.decodeValue(old)
	if err != nil {
		return false, err
	}
	b, err := m.decodeValue(now)
	if a.Kind() == value.Opaque || b.Kind() == value.Opaque { // The other side may know a class that this one does not.
		return bytes.Equal(old.value, now.value), err
	}
	return err == nil && m.equal(a, b), err
}

func (m *matcher) decodeValue(r *record) (value.Value, error) {
	state, mark := m.forms[r.form].state, m.tape.Mark()
	switch {
	case r.unsplit:
		m.tape.Opaque(state.Value, r.value)
	case len(r.value) == 0 && state.MapKey != nil:
		m.tape.Null()
	default:
		return state.Decode(savepoint.PartValue, r.value, &m.tape)
	}
	return m.tape.Value(mark), nil
}

func (m *matcher) equal(a, b value.Value) bool {
	if plainlyDiffer(a, b) {
		return false
	}
	m.texts = [2][]byte{m.normal.append(m.texts[0][:0], a), m.normal.append(m.texts[1][:0], b)}
	return bytes.Equal(m.texts[0], m.texts[1])
}

// differs accounts for a row that was added, removed or changed.
func (m *matcher) differs(pair *statePair, old, now *record) error {
	var grew int64
	if old != nil {
		grew -= int64(old.size)
	}
	if now != nil {
		grew += int64(now.size)
	}
	identity := cmp.Or(old, now).identity
	if grew != 0 && pair.Kind.Keyed() {
		_, end, _ := identityKey(identity)
		m.unit.growing.Lock()
		err := m.unit.growth.add(keyTotal{key: identity[:end], rows: 1, bytes: grew})
		if m.unit.growing.Unlock(); err != nil {
			return err
		}
	}
	if m.options.Rows == nil {
		return nil
	}
	if err := m.fetch(old, now); err != nil {
		return err
	}
	row, err := m.describe(pair, parseIdentity(identity), old, now)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.options.Rows(row)
}
