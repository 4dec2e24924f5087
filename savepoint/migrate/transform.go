package migrate

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// transformer shows rows to a script, and reads what it returns.
type transformer struct {
	*caller
	result resultWriter

	// place is the same for all rows of a state in a key group.
	place    []field
	state    *savepoint.State
	keyGroup int

	stored                       [len(parts)]value.Value
	index, timestamp, lastAccess int64
}

var parts = [...]savepoint.Part{savepoint.PartKey, savepoint.PartNamespace, savepoint.PartMapKey, savepoint.PartValue}

// placeOf returns the fields that a script can read but not change.
func placeOf(row *savepoint.Row) []field {
	place := []field{
		{name: "operator", current: starlark.String(row.Operator.ID.String())},
		{name: "state", current: starlark.String(row.State.Name)},
		{name: "kind", current: starlark.String(row.State.Kind.String())},
		{name: "subtask", current: starlark.MakeInt(row.Subtask)},
	}
	if row.Operator.UID != "" {
		place = append(place, field{name: "uid", current: starlark.String(row.Operator.UID)})
	}
	if row.HasKeyGroup() {
		place = append(place, field{name: "key_group", current: starlark.MakeInt(row.KeyGroup)})
	}
	return place
}

func (t *transformer) objectOf(row *savepoint.Row) (_ *object, err error) {
	if t.state != row.State || t.keyGroup != row.KeyGroup {
		t.place, t.state, t.keyGroup = placeOf(row), row.State, row.KeyGroup
	}
	const mostNumbers = 2
	o := t.pool.newObject(len(t.place) + len(parts) + mostNumbers)
	o.fields, o.isRow = append(o.fields, t.place...), true
	for _, part := range parts {
		if t.stored[part], err = row.Decode(part); err != nil {
			return nil, err
		}
		if t.stored[part].Kind() != value.Missing {
			o.fields = append(o.fields, field{name: part.String(), stored: t.stored[part]})
		}
	}
	addNumber := func(name string, n int64) {
		o.fields = append(o.fields, field{name: name, stored: t.result.Value(t.result.Mark())})
		t.result.Int(n)
	}
	if row.HasIndex() {
		addNumber("index", int64(row.Index))
	}
	if millis, ok := row.Timestamp(); ok {
		addNumber("timestamp", millis)
	}
	if millis, ok := row.LastAccess(); ok && !row.Unsplit() { // Each of the elements in it has its own.
		addNumber("last_access", millis)
	}
	return o, nil
}

func (t *transformer) transform(row *savepoint.Row) (revision savepoint.Revision, err error) {
	t.result.Reset()
	t.pool.reset()
	argument, err := t.objectOf(row)
	if err != nil {
		return revision, err
	}
	result, err := t.call(argument)
	if revision.Delete = result == starlark.None; err != nil || revision.Delete {
		return revision, err
	}
	if o, ok := result.(*object); ok && o.isRow && o.dict == nil {
		for i := 0; i < len(o.fields) && err == nil; i++ {
			if f := &o.fields[i]; !f.untouched() {
				err = t.revise(&revision, f.name, f.current)
			}
		}
		return revision, err
	}
	fields, ok := dictOf(result)
	if !ok {
		return revision, fmt.Errorf("the script returned a %s, and not the row or None", result.Type())
	}
	for _, item := range fields.Items() {
		name, _ := starlark.AsString(item[0])
		if err := t.revise(&revision, name, item[1]); err != nil {
			return revision, err
		}
	}
	return revision, nil
}

func (t *transformer) revise(revision *savepoint.Revision, name string, v starlark.Value) (err error) {
	switch name {
	case "key":
		revision.Key, err = t.result.write(v, t.stored[savepoint.PartKey])
	case "namespace":
		revision.Namespace, err = t.result.write(v, t.stored[savepoint.PartNamespace])
	case "map_key":
		revision.MapKey, err = t.result.write(v, t.stored[savepoint.PartMapKey])
	case "value":
		revision.Value, err = t.result.write(v, t.stored[savepoint.PartValue])
	case "index":
		if revision.Index, t.index = &t.index, -1; v != starlark.None {
			t.index, err = t.number(v)
		}
	case "timestamp":
		revision.Timestamp = &t.timestamp
		t.timestamp, err = t.number(v)
	case "last_access":
		revision.LastAccess = &t.lastAccess
		t.lastAccess, err = t.number(v)
	default:
		err = t.checkPlace(name, v)
	}
	if err != nil {
		return value.Within("."+name, err)
	}
	return nil
}

func (t *transformer) number(v starlark.Value) (int64, error) {
	written, err := t.result.write(v, value.Value{})
	if err != nil {
		return 0, err
	}
	return written.ToInt(64)
}

func (t *transformer) checkPlace(name string, v starlark.Value) error {
	for _, f := range t.place {
		if f.name != name {
			continue
		}
		if same, _ := starlark.Equal(f.current, v); !same && name != "key_group" { // That follows from the key.
			return &value.TypeError{Problem: "cannot be changed by a script"}
		}
		return nil
	}
	return &value.TypeError{Problem: "is not a field of a row"}
}
