package migrate

import (
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// object is a dict whose entries can also be read and set with a dot. An entry hides a method of the same name.
//
// Most scripts touch a field or two of each row. So an object starts as a list of fields, each of which stays
// on its tape until it is read, and becomes a real dict only when a script does more than read and set those.
type object struct {
	fields []field
	record value.Value // what the fields come from, if that is one
	isRow  bool
	pool   *objectPool

	dict     *starlark.Dict // if set, it stands in for the fields
	printing bool
}

type field struct {
	name     string
	stored   value.Value
	current  starlark.Value // nil until it is read or set
	assigned bool
}

func (o *object) find(name string) *field {
	for i := range o.fields {
		if o.fields[i].name == name {
			return &o.fields[i]
		}
	}
	return nil
}

func (o *object) read(f *field) starlark.Value {
	if f.current == nil {
		f.current = o.pool.convert(f.stored)
	}
	return f.current
}

// untouched is false of a field that the script may have changed.
func (f *field) untouched() bool {
	if f.assigned {
		return false
	}
	switch current := f.current.(type) {
	case *starlark.List:
		return false
	case *object:
		for i := range current.fields {
			if !current.fields[i].untouched() {
				return false
			}
		}
		return current.dict == nil
	}
	return true
}

// Updated implements [dialect.Updater].
func (o *object) Updated(entries []starlark.Tuple) starlark.Value {
	if o.dict != nil {
		return nil
	}
	for i := range o.fields {
		if kind := o.fields[i].stored.Kind(); kind == value.Record || kind == value.List || kind == value.Map {
			o.read(&o.fields[i]) // The copy must share what can be changed.
		}
	}
	clone := o.pool.newObject(len(o.fields))
	clone.fields, clone.record, clone.isRow = append(clone.fields, o.fields...), o.record, o.isRow
	for _, entry := range entries {
		_ = clone.SetKey(entry[0], entry[1]) // They have been keys before, and a new object is not frozen.
	}
	return clone
}

func (o *object) asDict() *starlark.Dict {
	if o.dict == nil {
		dict := starlark.NewDict(len(o.fields))
		for _, item := range o.Items() {
			_ = dict.SetKey(item[0], item[1]) // A new dict takes any string.
		}
		o.dict, o.fields = dict, nil
	}
	return o.dict
}

func (o *object) Items() []starlark.Tuple {
	if o.dict != nil {
		return o.dict.Items()
	}
	items, pairs := make([]starlark.Tuple, len(o.fields)), make(starlark.Tuple, 2*len(o.fields))
	for i := range o.fields {
		items[i] = pairs[2*i : 2*i+2 : 2*i+2]
		items[i][0], items[i][1] = starlark.String(o.fields[i].name), o.read(&o.fields[i])
	}
	return items
}

func (o *object) Get(key starlark.Value) (_ starlark.Value, found bool, _ error) {
	name, isName := key.(starlark.String)
	if o.dict != nil || !isName {
		return o.asDict().Get(key)
	}
	if f := o.find(string(name)); f != nil {
		return o.read(f), true, nil
	}
	return starlark.None, false, nil
}

func (o *object) SetKey(key, v starlark.Value) error {
	if name, ok := key.(starlark.String); ok {
		return o.SetField(string(name), v)
	}
	return o.asDict().SetKey(key, v)
}

func (o *object) Attr(name string) (starlark.Value, error) {
	if f := o.find(name); f != nil {
		return o.read(f), nil
	}
	if name == "get" && o.dict == nil {
		return getMethod.BindReceiver(o), nil
	}
	dict := o.asDict()
	if v, found, _ := dict.Get(starlark.String(name)); found {
		return v, nil
	}
	if method, _ := dict.Attr(name); method != nil {
		return method, nil
	}
	return nil, fmt.Errorf("there is no field %q, only %s", name, starlark.NewList(dict.Keys()))
}

// getMethod is a dict's, but needs none.
var getMethod = starlark.NewBuiltin("get", func(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var key, otherwise starlark.Value = nil, starlark.None
	if err := starlark.UnpackPositionalArgs(b.Name(), args, kwargs, 1, &key, &otherwise); err != nil {
		return nil, err
	}
	v, found, err := b.Receiver().(starlark.Mapping).Get(key)
	if !found {
		v = otherwise
	}
	return v, err
})

func (o *object) SetField(name string, v starlark.Value) error {
	if f := o.find(name); f != nil {
		f.current, f.assigned = v, true
		return nil
	}
	return o.asDict().SetKey(starlark.String(name), v)
}

func (o *object) Len() int {
	if o.dict != nil {
		return o.dict.Len()
	}
	return len(o.fields)
}

// String stops at an object that contains itself, as Starlark does only for its own dicts.
func (o *object) String() string {
	if o.printing {
		return "{...}"
	}
	o.printing = true
	defer func() { o.printing = false }()
	return o.asDict().String()
}

// Type differs from a dict's, whose comparison would take an object for one of its own.
func (*object) Type() string                 { return "object" }
func (o *object) Freeze()                    { o.asDict().Freeze() }
func (o *object) Truth() starlark.Bool       { return o.Len() > 0 }
func (o *object) Hash() (uint32, error)      { return o.asDict().Hash() }
func (o *object) Iterate() starlark.Iterator { return o.asDict().Iterate() }
func (o *object) AttrNames() []string        { return o.asDict().AttrNames() }

func dictOf(v starlark.Value) (*starlark.Dict, bool) {
	if o, ok := v.(*object); ok {
		return o.asDict(), true
	}
	dict, ok := v.(*starlark.Dict)
	return dict, ok
}

func (o *object) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	dict, _ := dictOf(other)
	return o.asDict().CompareSameType(op, dict, depth)
}

func (o *object) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	dict, ok := dictOf(other)
	switch {
	case !ok || op != syntax.PIPE:
		return nil, nil //nolint:nilnil // That is how Starlark hears "not defined".
	case side == starlark.Right:
		return &object{dict: dict.Union(o.asDict())}, nil
	case o.dict == nil:
		return o.Updated(dict.Items()), nil
	}
	return &object{dict: o.dict.Union(dict)}, nil
}
