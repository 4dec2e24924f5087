package migrate

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// objectPool gives each call of a script the memory of the last one's objects. Since its globals are frozen, a script can keep none.
type objectPool struct {
	objects []object
	fields  []field
}

func (p *objectPool) reset() { p.objects, p.fields = p.objects[:0], p.fields[:0] }

// take never moves what it has given out before.
func take[T any](pool *[]T, n int) []T {
	const largest = 4096
	if cap(*pool)-len(*pool) < n {
		*pool = make([]T, 0, min(2*cap(*pool), largest)+n)
	}
	start := len(*pool)
	*pool = (*pool)[:start+n]
	return (*pool)[start : start+n : start+n]
}

// newObject has room for size fields.
func (p *objectPool) newObject(size int) *object {
	o := &take(&p.objects, 1)[0]
	*o = object{fields: take(&p.fields, size)[:0], pool: p}
	return o
}

// convert makes a copy that a script may change, in the shape that dump prints.
func (p *objectPool) convert(v value.Value) starlark.Value {
	if scalar := dialect.Scalar(v); scalar != nil {
		return scalar
	}
	if v.Kind() == value.Record {
		o := p.newObject(len(v.Shape().Fields))
		for name, stored := range v.Fields() {
			o.fields = append(o.fields, field{name: name, stored: stored})
		}
		o.record = v
		return o
	}
	if v.Kind() == value.Map && v.Shape().Key.Kind == value.String {
		entries := new(starlark.Dict)
		for key, elem := range v.Entries() {
			_ = entries.SetKey(dialect.Scalar(key), p.convert(elem)) // A string or None is always a good key.
		}
		return &object{dict: entries}
	}
	var elems []starlark.Value
	for elem := range v.Elems() {
		elems = append(elems, p.convert(elem))
	}
	for key, elem := range v.Entries() {
		pair := p.newObject(2)
		pair.fields = append(pair.fields, field{name: "key", stored: key}, field{name: "value", stored: elem})
		elems = append(elems, pair)
	}
	return starlark.NewList(elems)
}

// resultWriter writes a script's result to a tape, where the encoders check it against its type.
type resultWriter struct {
	value.Tape
	budget int
}

// write takes v in place of stored, which may be missing.
func (w *resultWriter) write(v starlark.Value, stored value.Value) (value.Value, error) {
	mark := w.Mark()
	w.budget = dialect.MaxSteps
	err := w.put(v, stored, 0)
	return w.Value(mark), err
}

var errEndless = fmt.Errorf("it is too large, is nested more than %d deep, or contains itself", value.MaxDepth)

func (w *resultWriter) put(v starlark.Value, stored value.Value, depth int) error {
	if w.budget--; depth > value.MaxDepth || w.budget < 0 {
		return errEndless
	}
	// In any other place a record meets other types, which must see its fields as the script did.
	if o, ok := v.(*object); ok && o.dict == nil && o.record == stored && stored.Kind() == value.Record {
		return w.putRecord(o, depth)
	}
	if dialect.PutScalar(&w.Tape, v) {
		return nil
	}
	var children []starlark.Value
	switch container := v.(type) {
	case starlark.IterableMapping:
		w.Begin(value.ObjectShape)
		for _, item := range container.Items() {
			children = append(children, item...)
		}
	case starlark.Iterable:
		w.Begin(value.ArrayShape)
		for elem := range starlark.Elements(container) {
			children = append(children, elem)
		}
	default:
		return &value.TypeError{Problem: "a " + v.Type() + " cannot be stored"}
	}
	for _, child := range children {
		if err := w.put(child, value.Value{}, depth+1); err != nil {
			return err
		}
	}
	w.End()
	return nil
}

func (w *resultWriter) putRecord(o *object, depth int) error {
	w.Begin(o.record.Shape())
	for i := range o.fields {
		if f := &o.fields[i]; f.untouched() {
			w.Copy(f.stored)
		} else if err := w.put(f.current, f.stored, depth+1); err != nil {
			return err
		}
	}
	w.End()
	return nil
}
