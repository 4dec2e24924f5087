package migrate

import (
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// object is a dict whose entries can also be read and set with a dot. An entry hides a method of the same name.
type object struct{ *starlark.Dict }

func newObject(size int) object { return object{starlark.NewDict(size)} }

// set is for names and for an object that is not frozen, so it cannot fail.
func (o object) set(name string, v starlark.Value) { _ = o.SetKey(starlark.String(name), v) }

func (o object) Attr(name string) (starlark.Value, error) {
	if v, found, _ := o.Get(starlark.String(name)); found {
		return v, nil
	}
	if method, _ := o.Dict.Attr(name); method != nil {
		return method, nil
	}
	return nil, fmt.Errorf("there is no field %q, only %s", name, starlark.NewList(o.Keys()))
}

func (o object) SetField(name string, v starlark.Value) error {
	return o.SetKey(starlark.String(name), v)
}

func dictOf(v starlark.Value) (*starlark.Dict, bool) {
	if o, ok := v.(object); ok {
		return o.Dict, true
	}
	dict, ok := v.(*starlark.Dict)
	return dict, ok
}

func (o object) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	dict, _ := dictOf(other)
	return o.Dict.CompareSameType(op, dict, depth)
}

// Type differs from a dict's, whose comparison would take an object for one of its own.
func (object) Type() string { return "object" }

func (o object) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	dict, ok := dictOf(other)
	switch {
	case !ok || op != syntax.PIPE:
		return nil, nil //nolint:nilnil // That is how Starlark hears "not defined".
	case side == starlark.Right:
		return object{dict.Union(o.Dict)}, nil
	}
	return object{o.Union(dict)}, nil
}

// toStarlark makes a copy that a script may change, in the shape that dump prints.
func toStarlark(v value.Value) starlark.Value {
	if scalar := dialect.Scalar(v); scalar != nil {
		return scalar
	}
	if v.Kind() == value.Record {
		fields := newObject(len(v.Shape().Fields))
		for name, field := range v.Fields() {
			fields.set(name, toStarlark(field))
		}
		return fields
	}
	if v.Kind() == value.Map && v.Shape().Key.Kind == value.String {
		entries := newObject(0)
		for key, elem := range v.Entries() {
			_ = entries.SetKey(dialect.Scalar(key), toStarlark(elem)) // A string or None is always a good key.
		}
		return entries
	}
	var elems []starlark.Value
	for elem := range v.Elems() {
		elems = append(elems, toStarlark(elem))
	}
	for key, elem := range v.Entries() {
		pair := newObject(2)
		pair.set("key", toStarlark(key))
		pair.set("value", toStarlark(elem))
		elems = append(elems, pair)
	}
	return starlark.NewList(elems)
}

// fromStarlark writes a script's result to a tape, where the encoders check it against its type.
func fromStarlark(tape *value.Tape, v starlark.Value) (value.Value, error) {
	mark := tape.Mark()
	budget := dialect.MaxSteps
	err := put(tape, v, 0, &budget)
	return tape.Value(mark), err
}

var errEndless = fmt.Errorf("it is too large, is nested more than %d deep, or contains itself", value.MaxDepth)

func put(tape *value.Tape, v starlark.Value, depth int, budget *int) error {
	if *budget--; depth > value.MaxDepth || *budget < 0 {
		return errEndless
	}
	if dialect.PutScalar(tape, v) {
		return nil
	}
	var children []starlark.Value
	switch container := v.(type) {
	case starlark.IterableMapping:
		tape.Begin(value.ObjectShape)
		for _, item := range container.Items() {
			children = append(children, item...)
		}
	case starlark.Iterable:
		tape.Begin(value.ArrayShape)
		for elem := range starlark.Elements(container) {
			children = append(children, elem)
		}
	default:
		return &value.TypeError{Problem: "a " + v.Type() + " cannot be stored"}
	}
	for _, child := range children {
		if err := put(tape, child, depth+1, budget); err != nil {
			return err
		}
	}
	tape.End()
	return nil
}
