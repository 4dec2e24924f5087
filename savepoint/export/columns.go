package export

import (
	"slices"
	"sync/atomic"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// What CSV and Parquet share: which columns a state has, and what becomes of a value that fits none.

// Past these limits a nested value is one column of JSON.
const (
	mostColumns = 4096
	mostDepth   = 32
)

// A rowField is one of a row's fields, after operator, state and kind. It is a part or a number.
type rowField struct {
	name   string
	shared bool // by the rows of a run
	part   savepoint.Part
	number func(*savepoint.Row) (int64, bool)
	// shape returns nil if no row of the state has the field.
	shape func(s *savepoint.State, raw bool) *value.Shape
}

var (
	int32Shape = &value.Shape{Kind: value.Int, Bits: 32}
	int64Shape = &value.Shape{Kind: value.Int, Bits: 64}
)

func numberField(name string, shape *value.Shape, in func(*savepoint.State) bool, number func(*savepoint.Row) (int64, bool)) rowField {
	return rowField{name: name, number: number, shape: func(s *savepoint.State, _ bool) *value.Shape {
		if in(s) {
			return shape
		}
		return nil
	}}
}

func partField(part savepoint.Part, shape func(*savepoint.State, bool) *value.Shape) rowField {
	return rowField{name: part.String(), part: part, shape: shape}
}

func sharedByRun(fields ...rowField) []rowField {
	for i := range fields {
		fields[i].shared = true
	}
	return fields
}

var rowFields = slices.Concat(sharedByRun(
	numberField("subtask", int32Shape, func(s *savepoint.State) bool { return s.Kind != savepoint.KindCoordinator },
		func(r *savepoint.Row) (int64, bool) { return int64(r.Subtask), true }),
	numberField("key_group", int32Shape, func(s *savepoint.State) bool { return s.Kind.Keyed() || s.Kind == savepoint.KindRaw },
		func(r *savepoint.Row) (int64, bool) { return int64(r.KeyGroup), r.HasKeyGroup() }),
	partField(savepoint.PartKey, func(s *savepoint.State, _ bool) *value.Shape { return s.Key }),
	partField(savepoint.PartNamespace, func(s *savepoint.State, _ bool) *value.Shape { return s.Namespace }),
), []rowField{
	partField(savepoint.PartMapKey, func(s *savepoint.State, _ bool) *value.Shape { return s.MapKey }),
	numberField("index", int32Shape, func(s *savepoint.State) bool { return (&savepoint.Row{State: s}).HasIndex() },
		func(r *savepoint.Row) (int64, bool) { return int64(r.Index), true }),
	partField(savepoint.PartValue, valueShape),
	numberField("last_access", int64Shape, func(s *savepoint.State) bool { return s.TTL }, (*savepoint.Row).LastAccess),
	numberField("timestamp", int64Shape, func(s *savepoint.State) bool { return s.Kind == savepoint.KindTimer }, (*savepoint.Row).Timestamp),
})

func valueShape(s *savepoint.State, raw bool) *value.Shape {
	switch {
	case s.Kind == savepoint.KindTimer:
		return nil
	case raw:
		return s.RawValue()
	}
	return s.Value
}

// A stateID is the same for one state in every subtask.
type stateID struct {
	operator *savepoint.Operator
	name     string
	kind     savepoint.Kind
}

func idOf(s *savepoint.State) stateID { return stateID{s.Operator, s.Name, s.Kind} }

// members returns the fields that a record has in any of its variants. One whose variants disagree on its type has any type.
func members(record *value.Shape) []value.Field {
	all := slices.Clone(record.Fields)
	for _, variant := range record.Variants {
		for _, field := range variant.Fields {
			switch i := memberIndex(all, field.Name); {
			case i < 0:
				all = append(all, field)
			case all[i].Shape.Kind != field.Shape.Kind || all[i].Shape.Bits != field.Shape.Bits:
				all[i].Shape = value.AnyShape
			default:
				all[i].Shape = value.Merge(all[i].Shape, field.Shape)
			}
		}
	}
	return all
}

func memberIndex(members []value.Field, name string) int {
	return slices.IndexFunc(members, func(f value.Field) bool { return f.Name == name })
}

// A placer finds the members that the fields of a record belong to.
type placer struct {
	members []value.Field
	last    *placement
	known   map[*value.Shape]*placement
}

type placement struct {
	shape   *value.Shape
	fits    bool
	present []int // the member for each field
	absent  []int
}

func (p *placer) place(shape *value.Shape) *placement {
	if p.last == nil || p.last.shape != shape {
		p.last = p.lookUp(shape)
	}
	return p.last
}

func (p *placer) lookUp(shape *value.Shape) *placement {
	if found := p.known[shape]; found != nil {
		return found
	}
	found, taken := &placement{shape: shape, fits: true}, make([]bool, len(p.members))
	for _, field := range shape.Fields {
		i := memberIndex(p.members, field.Name)
		if i < 0 || taken[i] {
			found.fits = false
			break
		}
		found.present, taken[i] = append(found.present, i), true
	}
	for i := range taken {
		if !taken[i] {
			found.absent = append(found.absent, i)
		}
	}
	const mostKnown = 256 // A decoder may make a shape for each value.
	if p.known == nil || len(p.known) == mostKnown {
		p.known = map[*value.Shape]*placement{}
	}
	p.known[shape] = found
	return found
}

const overflowColumn = "overflow"

// overflow collects, as a JSON object, the parts of a row that their columns do not hold exactly.
type overflow struct {
	json []byte
	rows *atomic.Int64
}

func (o *overflow) add(name string, v value.Value) {
	separator := byte(',')
	if o.empty() {
		separator = '{'
	}
	o.json = v.AppendJSON(append(append(append(o.json, separator, '"'), name...), '"', ':'))
}

func (o *overflow) empty() bool { return len(o.json) == 0 }
func (o *overflow) drop()       { o.json = o.json[:0] }

// take returns the object, or nil, and starts the next row.
func (o *overflow) take() []byte {
	if o.empty() {
		return nil
	}
	o.rows.Add(1)
	object := append(o.json, '}')
	o.json = object[:0]
	return object
}

// opaqueName returns the "$opaque" of a value's JSON.
func opaqueName(shape *value.Shape) []byte {
	var tape value.Tape
	tape.Opaque(shape, nil)
	shown, _ := tape.ParseJSON(tape.Value(value.Mark{}).AppendJSON(nil))
	name, _ := shown.Field("$opaque").Text()
	return name
}
