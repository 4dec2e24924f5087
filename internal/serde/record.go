package serde

import (
	"slices"
	"strconv"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func init() {
	registerComposite(runtimePackage+"TupleSerializerSnapshot", 2, anyArity, func(p *Parser, _ *Snapshot, nested func() []Type) Type {
		return newTuple(p.UTF(), nested())
	})
	registerSimple(runtimePackage+"Tuple0SerializerSnapshot", func() Type {
		return &marker{described{value.RecordOf(tuplePrefix + "0"), 1}, 42}
	})
	registerWrapper(runtimePackage+"JavaEitherSerializerSnapshot", 1, 2, func(n []Type) Type { return newEither(n[0], n[1]) })
}

// member is a field of a record, with its serializer.
type member struct {
	name string
	typ  Type
}

// numbered names fields f0, f1 and so on.
func numbered(types []Type) []member {
	members := make([]member, len(types))
	for i, typ := range types {
		members[i] = member{"f" + strconv.Itoa(i), typ}
	}
	return members
}

// record is its fields, one after the other.
type record struct {
	described
	fields  []Type
	skipper fieldSkipper
}

func newRecord(name string, members ...member) *record {
	rec := new(record)
	fields := make([]value.Field, len(members))
	for i, m := range members {
		fields[i] = value.Field{Name: m.name, Shape: m.typ.Shape()}
		rec.fields = append(rec.fields, m.typ)
		switch size := m.typ.FixedSize(); {
		case rec.size == Variable:
		case size < 0:
			rec.size = size
		case rec.size >= 0:
			rec.size += size
		}
	}
	rec.shape, rec.skipper = value.RecordOf(name, fields...), newFieldSkipper(rec.fields, false)
	return rec
}

func (rec *record) Decode(r *wire.Reader, t *value.Tape) {
	switch {
	case t != nil:
		t.Begin(rec.shape)
		for _, field := range rec.fields {
			field.Decode(r, t)
		}
		t.End()
	case rec.size >= 0:
		r.Skip(rec.size)
	default:
		rec.skipper.skip(r)
	}
}

func (rec *record) Encode(w *wire.Writer, v value.Value) error {
	values, err := v.ToFields(make([]value.Value, 0, 48), rec.shape)
	if err != nil {
		return err
	}
	return rec.encodeFields(w, values)
}

func (rec *record) encodeFields(w *wire.Writer, values []value.Value) error {
	for i, field := range rec.fields {
		if err := field.Encode(w, values[i]); err != nil {
			return value.Within("."+rec.shape.Fields[i].Name, err)
		}
	}
	return nil
}

// withLeadingField is shape with a string field, such as "$class", in front. It becomes a variant of into.
func withLeadingField(name string, shape, into *value.Shape) *value.Shape {
	lead := value.Field{Name: name, Shape: newString().Shape()}
	variant := value.RecordOf(shape.Name, append([]value.Field{lead}, shape.Fields...)...)
	into.Variants = append(into.Variants, variant)
	return variant
}

const tuplePrefix = flinkPackage + "api.java.tuple.Tuple"

type tuple struct {
	record
	hashers []Hasher // nil unless all are known
}

func newTuple(class string, fields []Type) Type {
	typ := &tuple{record: *newRecord(class, numbered(fields)...)}
	for _, field := range fields {
		if typ.hashers = append(typ.hashers, HasherOf(field)); field.FixedSize() == 0 {
			typ.size = Variable // Flink's own sum gives up on an empty field.
		}
	}
	// A subclass of a tuple may override hashCode.
	if class != tuplePrefix+strconv.Itoa(len(fields)) || slices.Contains(typ.hashers, nil) {
		typ.hashers = nil
	}
	return typ
}

func (tu *tuple) Hashable() bool { return tu.hashers != nil }

func (tu *tuple) HashCode(r *wire.Reader) int32 {
	var hash int32
	for _, field := range tu.hashers {
		hash = 31*hash + field.HashCode(r)
	}
	return hash
}

// marker is a record without fields, stored as one byte.
type marker struct {
	described
	stored byte
}

func (m *marker) Decode(r *wire.Reader, t *value.Tape) {
	if r.Skip(1); t != nil {
		t.Begin(m.shape)
		t.End()
	}
}

func (m *marker) Encode(w *wire.Writer, v value.Value) error {
	w.U8(m.stored)
	_, err := v.ToFields(nil, m.shape)
	return err
}

// choice is a tag byte, and then the record that it selects.
type choice struct {
	described
	byTag []*record // nil for a tag that is not in use
}

func newChoice(name string, byTag ...*record) Type {
	shape := value.RecordOf(name)
	for _, variant := range byTag {
		if variant != nil {
			shape.Variants = append(shape.Variants, variant.shape)
		}
	}
	return &choice{described{shape, Variable}, byTag}
}

func newEither(left, right Type) Type {
	return newChoice("Either", newRecord("Right", member{"right", right}), newRecord("Left", member{"left", left}))
}

func (c *choice) Decode(r *wire.Reader, t *value.Tape) {
	if tag := int(r.U8()); tag < len(c.byTag) && c.byTag[tag] != nil {
		c.byTag[tag].Decode(r, t)
	} else {
		r.Failf("%s has no variant number %d", c.shape.Name, tag)
	}
}

func (c *choice) Encode(w *wire.Writer, v value.Value) error {
	for tag, variant := range c.byTag {
		if variant == nil || v.Kind() == value.List {
			continue
		}
		if values, err := v.ToFields(nil, variant.shape); err == nil {
			w.U8(byte(tag))
			return variant.encodeFields(w, values)
		}
	}
	return v.Mismatch("an object with the fields of one variant of " + c.shape.Name)
}
