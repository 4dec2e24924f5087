package export

import (
	"github.com/stateinspect/stateinspect/internal/escape"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// csvEncoder turns one worker's rows into lines of a table.
type csvEncoder struct {
	cellWriter
	table *csvTable
	plans map[*savepoint.State]*csvPlan
	plan  *csvPlan

	run  savepoint.Run
	head []byte // the cells that the rows of run share

	// cells holds a record's values by column, since a subclass or another state may have them in another order.
	cells    []value.Value
	tape     value.Tape // for what is no part of the row
	overflow overflow
}

func (t *csvTable) newEncoder() lineEncoder {
	e := &csvEncoder{table: t, plans: map[*savepoint.State]*csvPlan{}, cells: make([]value.Value, len(t.columns))}
	e.overflow.rows = &t.job.overflowed
	return e.encode
}

func (e *csvEncoder) encode(row *savepoint.Row, dst []byte, drain func([]byte) []byte) (_ []byte, err error) {
	if row.Run() != e.run {
		if err := e.startRun(row); err != nil {
			return dst, err
		}
	}
	if dst, err = e.appendFields(append(dst, e.head...), row, e.plan.own, drain); err != nil {
		return dst, err
	}
	dst = appendCommas(dst, e.plan.emptyAtEnd)
	if extra := e.overflow.take(); extra != nil {
		dst, _ = appendTextCell(dst, extra, drain)
	}
	return dst, nil
}

func (e *csvEncoder) startRun(row *savepoint.Row) (err error) {
	if e.plan == nil || e.plan.state != row.State {
		if e.plans[row.State] == nil {
			e.plans[row.State] = e.table.planFor(row.State)
		}
		e.plan = e.plans[row.State]
	}
	e.run = savepoint.Run{}
	e.head, err = e.appendFields(append(e.head[:0], e.plan.head...), row, e.plan.shared, nil)
	if err == nil && e.overflow.empty() { // Else each row needs that overflow again.
		e.run = row.Run()
	}
	return err
}

// appendFields ends each cell with a comma. Only the value drains, as nothing can fail after that.
func (e *csvEncoder) appendFields(dst []byte, row *savepoint.Row, fields []csvField, drain escape.Drain) ([]byte, error) {
	for i := range fields {
		field := &fields[i]
		dst = appendCommas(dst, field.emptyBefore)
		if field.number != nil {
			dst = e.appendNumber(dst, row, field)
			continue
		}
		v, err := row.Decode(field.part)
		if err != nil {
			e.overflow.drop()
			return dst, err
		}
		var partDrain escape.Drain
		if field.part == savepoint.PartValue {
			partDrain = drain
		}
		if field.isCell() {
			dst = append(e.appendCell(dst, v, partDrain), ',')
		} else {
			dst = e.appendSpread(dst, field, v, partDrain)
		}
		if e.inexact {
			e.inexact = false
			e.overflow.add(field.name, v)
		}
	}
	return dst, nil
}

func appendCommas(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, ',')
	}
	return dst
}

func (e *csvEncoder) appendNumber(dst []byte, row *savepoint.Row, field *csvField) []byte {
	number, ok := field.number(row)
	if field.column < 0 {
		if ok {
			e.tape.Reset()
			e.tape.Int(number)
			e.overflow.add(field.name, e.tape.Value(value.Mark{}))
		}
		return dst
	}
	if ok {
		dst = value.AppendInt(dst, number)
	}
	return append(dst, ',')
}

// appendSpread appends a value that has several columns, or none.
func (e *csvEncoder) appendSpread(dst []byte, field *csvField, v value.Value, drain escape.Drain) []byte {
	e.tape.Reset()
	e.spread(field.csvNode, v)
	cells := e.cells[field.first:field.end]
	for i, cell := range cells {
		dst, cells[i] = append(e.appendCell(dst, cell, drain), ','), value.Value{}
	}
	return dst
}

func (e *csvEncoder) spread(n *csvNode, v value.Value) {
	switch kind := v.Kind(); {
	case n.isCell():
		e.cells[n.column] = v
	case kind == value.Null || kind == value.Missing:
	case kind == value.Record && n.children != nil && n.placer.place(v.Shape()).fits:
		present, i := n.placer.last.present, 0
		for field := range v.Elems() {
			if child := n.children[present[i]]; child.isCell() {
				e.cells[child.column] = field
			} else {
				e.spread(child, field)
			}
			i++
		}
	case kind == value.Opaque && n.opaqueName != nil && n.nameColumn >= 0 && n.bytesColumn >= 0:
		data, _ := v.Bytes()
		e.cells[n.nameColumn] = e.tape.Value(e.tape.Mark())
		e.tape.Text(n.opaqueName)
		e.cells[n.bytesColumn] = e.tape.Value(e.tape.Mark())
		e.tape.Bytes(data)
	default:
		e.inexact = true
	}
}
