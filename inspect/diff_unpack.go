package inspect

import (
	"encoding/binary"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// unpacker is the memory in which a bundle's keys and a run's rows become records.
type unpacker struct {
	reader   wire.Reader
	element  layout.Element
	run      layout.Run
	key, row record
}

// firstRow takes a row off a run. It is valid until the next of that side.
func (m *matcher) firstRow(side int, r *record) *record {
	u := &m.unpackers[side]
	r.run.Next(&u.reader, &u.element)
	row := &u.row
	if row.recordFacts = r.recordFacts; m.forms[r.form].state.TTL {
		row.lastAccess = u.element.CutLastAccess()
	}
	row.identity = append(row.identity[:0], r.identity[:len(r.identity)-runPositionSize]...)
	row.identity = append(binary.AppendVarint(row.identity, int64(u.element.Index)), u.element.MapKey...)
	row.value, row.size = u.element.Value, uint32(u.element.Size)
	return row
}

// firstKey takes a key's run off a bundle. It is valid until the next of that side.
func (m *matcher) firstKey(side int, bundle *record) *record {
	u := &m.unpackers[side]
	key := bundle.run.NextKey(&u.reader, &u.run)
	u.key.identity = binary.AppendVarint(append(appendIdentityKey(u.key.identity[:0], m.forms[bundle.form].pair, key), 0), runPosition)
	u.key.run, u.key.recordFacts = &u.run, bundle.recordFacts
	return &u.key
}
