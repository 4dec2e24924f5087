package rewrite

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// move sends some of the keyed rows on their way.
func (rows *imported) move(m *mover, share []stretch) error {
	var encoder rowEncoder
	var l *lane
	var count *int64
	lanes := map[string]*lane{}
	for row, err := range rows.in(share) {
		if err := cmp.Or(err, m.task.ctx.Err()); err != nil {
			return err
		}
		if l == nil || l.merged.Name != row.state {
			if l = lanes[row.state]; l == nil {
				target := m.schema.named(row.state)
				l = &lane{target: target, retype: target.start(m.task)}
				lanes[row.state] = l
			}
			count = m.task.counter(Line{rows.Origin, m.op.at(row.state), "imported"})
		}
		if err := m.moveImported(&encoder, l, row); err != nil {
			return row.fail(err)
		}
		*count++
	}
	return nil
}

func (m *mover) moveImported(r *rowEncoder, l *lane, row importedRow) error {
	e, fields, err := r.encode(row, l.merged)
	if err == nil && r.ambiguous(l.merged.Key, e.Key) {
		e.Key, err = m.storedForm(e.Key, fields)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", m.op.at(l.merged.Name), err)
	}
	group, err := m.router.ofNew(e.Key)
	if err != nil {
		return err
	}
	m.edited = *e
	if keep, err := m.op.apply(l.retype, &m.edited, e); !keep {
		return err
	}
	*m.rows++
	m.task.disturb(group)
	m.batch.Break()
	return m.batch.Add(group, l.id, &m.edited)
}

// storedForm settles a key that Flink SQL's planner and its serializer store differently, by the key group that dump gave it.
func (m *mover) storedForm(planned []byte, fields value.Value) ([]byte, error) {
	var plain serde.Type
	var serialized wire.Writer
	err := serde.Parse(m.schema.key.Raw, m.op.Opener.Serde, func(p *serde.Parser) { plain = p.Snapshot().Type })
	if err == nil {
		err = serde.EncodeWhole(&serialized, plain, fields.Field("key"))
	}
	group, given := fields.Field("key_group").Int()
	forms := slices.DeleteFunc(slices.CompactFunc([][]byte{planned, serialized.Buf}, bytes.Equal), func(key []byte) bool {
		hash, err := m.router.hashCode(key)
		return err != nil || keygroup.Of(hash, m.op.Stored.MaxParallelism) != int(group)
	})
	if err != nil || !given || len(forms) != 1 {
		return nil, value.Within(".key", errAmbiguous)
	}
	return forms[0], nil
}
