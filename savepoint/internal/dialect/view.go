package dialect

import (
	"errors"
	"strings"

	"go.starlark.net/starlark"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// View shows v to Starlark in the form of its JSON. The fields of an object stay on the tape until they are read.
func View(v value.Value, peeked *bool) starlark.Value {
	var elems []starlark.Value
	switch {
	case IsObject(v):
		return &object{v, peeked}
	case v.Kind() == value.List:
		for elem := range v.Elems() {
			elems = append(elems, View(elem, peeked))
		}
	case v.Kind() == value.Map:
		for key, elem := range v.Entries() {
			pair := starlark.NewDict(2)
			_ = pair.SetKey(starlark.String("key"), View(key, peeked)) // A new dict takes any string.
			_ = pair.SetKey(starlark.String("value"), View(elem, peeked))
			elems = append(elems, pair)
		}
	case v.Kind() == value.Opaque:
		opaque := Scalar(v).(Opaque)
		opaque.peeked = peeked
		return opaque
	default:
		return Scalar(v)
	}
	return starlark.NewList(elems)
}

// IsObject reports whether the JSON of v is an object.
func IsObject(v value.Value) bool {
	return v.Kind() == value.Record || v.Kind() == value.Map && v.Shape().Key.IsText()
}

// object is a record, or a map with string keys.
type object struct {
	value  value.Value
	peeked *bool
}

func (o *object) String() string {
	text := o.value.String()
	*o.peeked = *o.peeked || strings.Contains(text, `{"`+opaqueField+`":`)
	return text
}

func (*object) Type() string           { return "object" }
func (*object) Freeze()                {}
func (o *object) Truth() starlark.Bool { return o.Len() > 0 }
func (*object) Hash() (uint32, error)  { return 0, errors.New("unhashable type: object") }
func (o *object) Len() int             { return o.value.Len() }

func (o *object) Get(key starlark.Value) (starlark.Value, bool, error) {
	if IsOpaque(key) {
		return nil, false, ErrOpaque
	}
	name, ok := key.(starlark.String)
	if field := o.value.Field(string(name)); ok && field.Kind() != value.Missing {
		return View(field, o.peeked), true, nil
	}
	return nil, false, nil
}

func (o *object) Items() (items []starlark.Tuple) {
	for name, field := range o.value.Fields() {
		items = append(items, starlark.Tuple{starlark.String(name), View(field, o.peeked)})
	}
	for key, elem := range o.value.Entries() {
		items = append(items, starlark.Tuple{View(key, o.peeked), View(elem, o.peeked)})
	}
	return items
}

func (o *object) dict() *starlark.Dict {
	dict := new(starlark.Dict)
	for _, item := range o.Items() {
		_ = dict.SetKey(item[0], item[1]) // The keys are strings or None.
	}
	return dict
}

func (o *object) Iterate() starlark.Iterator { return o.dict().Iterate() }

// Attr gives a field, or else one of the methods of a dict that only read.
func (o *object) Attr(name string) (starlark.Value, error) {
	field, found, err := o.Get(starlark.String(name))
	if !found && (name == "get" || name == "keys" || name == "values" || name == "items") {
		return o.dict().Attr(name)
	}
	return field, err
}

func (o *object) AttrNames() (names []string) {
	for name := range o.value.Fields() {
		names = append(names, name)
	}
	return names
}
