package export

import (
	"iter"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// What CSV and Parquet share: which columns a state has.

// Past these limits a nested value is one column of JSON.
const (
	mostColumns = 4096
	mostDepth   = 32
)

// A rowField is one of a row's fields, after operator, state and kind. It is a part or a number.
type rowField struct {
	name   string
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

// sharedFields are the same in all rows of a [savepoint.Run].
var sharedFields = []rowField{
	numberField("subtask", int32Shape, func(s *savepoint.State) bool { return s.Kind != savepoint.KindCoordinator },
		func(r *savepoint.Row) (int64, bool) { return int64(r.Subtask), true }),
	numberField("key_group", int32Shape, func(s *savepoint.State) bool { return s.Kind.Keyed() || s.Kind == savepoint.KindRaw },
		func(r *savepoint.Row) (int64, bool) { return int64(r.KeyGroup), r.HasKeyGroup() }),
	partField(savepoint.PartKey, func(s *savepoint.State, _ bool) *value.Shape { return s.Key }),
	partField(savepoint.PartNamespace, func(s *savepoint.State, _ bool) *value.Shape { return s.Namespace }),
}

// ownFields follow those.
var ownFields = []rowField{
	partField(savepoint.PartMapKey, func(s *savepoint.State, _ bool) *value.Shape { return s.MapKey }),
	numberField("index", int32Shape, func(s *savepoint.State) bool { return (&savepoint.Row{State: s}).HasIndex() },
		func(r *savepoint.Row) (int64, bool) { return int64(r.Index), true }),
	partField(savepoint.PartValue, valueShape),
	numberField("last_access", int64Shape, func(s *savepoint.State) bool { return s.TTL }, (*savepoint.Row).LastAccess),
	numberField("timestamp", int64Shape, func(s *savepoint.State) bool { return s.Kind == savepoint.KindTimer }, (*savepoint.Row).Timestamp),
}

// presentFields yields those of fields that a state's rows may have, each with its shape.
func (j *job) presentFields(state *savepoint.State, fields []rowField) iter.Seq2[rowField, *value.Shape] {
	return func(yield func(rowField, *value.Shape) bool) {
		for _, field := range fields {
			if shape := field.shape(state, j.query.Raw); shape != nil && !yield(field, shape) {
				return
			}
		}
	}
}

func valueShape(s *savepoint.State, raw bool) *value.Shape {
	switch {
	case s.Kind == savepoint.KindTimer:
		return nil
	case raw:
		return s.RawValue()
	}
	return s.Value
}

// opaqueName returns the "$opaque" of a value's JSON.
func opaqueName(shape *value.Shape) []byte {
	var tape value.Tape
	tape.Opaque(shape, nil)
	shown, _ := tape.ParseJSON(tape.Value(value.Mark{}).AppendJSON(nil))
	name, _ := shown.Field("$opaque").Text()
	return name
}
