package rewrite

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// listRows takes the rows of one subtask's operator state through their edits.
type listRows struct {
	*lane
	op     *operator
	task   *task
	handle *handle
	stored *layout.State
}

func (r *listRows) place() importPlace { return importPlace{r.handle.Subtask, r.stored.Name} }

// each yields the rows with their new types, and those of a list in the order of their indexes.
func (r *listRows) each(yield func(*layout.Entry) error) error {
	var retyped layout.Entry
	finish := func(e *layout.Entry) error {
		retyped = *e
		if _, err := r.op.apply(r.retype, &retyped, e); err != nil {
			return err
		}
		return yield(&retyped)
	}
	if !r.op.importsInto(r.place()) && !r.op.editsRows(r.handle, true) {
		return r.eachEdited(finish)
	}
	sorter := r.op.job.newSorter()
	defer sorter.Close()
	if err := r.sort(sorter); err != nil {
		return err
	}
	return r.eachSorted(sorter, finish)
}

func (r *listRows) eachEdited(yield func(*layout.Entry) error) error {
	var e layout.Entry
	for stored, err := range r.handle.source.Scan(r.task.ctx, layout.Request{Want: func(s *layout.State) bool { return s == r.stored }}) {
		if err != nil {
			return r.handle.Explain(r.task.ctx, err)
		}
		if stored.Flags&layout.Unsplit != 0 {
			return fmt.Errorf("%s: %w", r.op.at(r.stored.Name), layout.ErrUnsplit)
		}
		e = *stored
		kept, err := r.op.apply(r.edits, &e, stored)
		if kept {
			err = yield(&e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sort adds a record for each row. Its key is the row's map key or index. Its value is a 0 and
// the stored value, or the number of an imported file, from 1, and the packed row.
func (r *listRows) sort(sorter *spill.Sorter) error {
	var index [4]byte
	var record []byte
	add := func(e *layout.Entry, number int, stored []byte) error {
		if record = append(binary.AppendUvarint(record[:0], uint64(number)), stored...); r.stored.Kind == layout.KindBroadcast {
			return sorter.Add(e.MapKey, record)
		}
		return sorter.Add(binary.BigEndian.AppendUint32(index[:0], uint32(e.Index)), record)
	}
	if err := r.eachEdited(func(e *layout.Entry) error { return add(e, 0, e.Value) }); err != nil {
		return err
	}
	var encoder rowEncoder
	var packed wire.Writer
	for i, file := range r.op.imports {
		for row, err := range file.in(file.stretches[r.place()]) {
			if err := cmp.Or(err, r.task.ctx.Err()); err != nil {
				return err
			}
			e, _, err := encoder.encode(row, r.merged)
			if e == nil {
				return r.cannotImport(row, err)
			}
			row.pack(&packed, nil)
			if err := add(e, i+1, packed.Buf); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachSorted leaves out an imported row that is already there, as it is when a whole dump comes back.
func (r *listRows) eachSorted(sorter *spill.Sorter, yield func(*layout.Entry) error) error {
	var encoder rowEncoder
	var packed wire.Reader
	var row importedRow
	var lastKey []byte
	var taken, wasStored bool
	stored := &layout.Entry{State: r.stored}
	for record, err := range sorter.Sorted() {
		if err != nil {
			return err
		}
		e, collides := stored, taken && bytes.Equal(record.Key, lastKey)
		number, width := binary.Uvarint(record.Value)
		if number == 0 {
			if e.Value = append(e.Value[:0], record.Value[width:]...); r.stored.Kind == layout.KindBroadcast {
				e.MapKey = record.Key
			} else {
				e.Index = int(binary.BigEndian.Uint32(record.Key))
			}
		} else {
			packed.Reset(record.Value[width:])
			row.from = r.op.imports[number-1].Import
			row.unpack(&packed)
			imported, fields, err := encoder.encode(row, r.merged)
			if collides && wasStored && (err == nil && bytes.Equal(stored.Value, imported.Value) || encoder.sameValue(stored, fields.Field("value"))) {
				continue
			} else if err != nil {
				return r.cannotImport(row, err)
			}
			e = imported
			*r.task.counter(Line{row.from.Origin, r.op.at(r.merged.Name), "imported"})++
		}
		if collides {
			return fmt.Errorf("%s: %w: two rows have that place. Delete the one that should give way, with --delete-where and --state",
				r.op.describe(e), ErrCollision)
		}
		lastKey, wasStored = append(lastKey[:0], record.Key...), number == 0
		taken = r.stored.Kind == layout.KindBroadcast || e.Index != appended
		if err := yield(e); err != nil {
			return err
		}
	}
	return nil
}

func (r *listRows) cannotImport(row importedRow, err error) error {
	return row.fail(fmt.Errorf("%s: %w", r.op.at(r.merged.Name), err))
}
