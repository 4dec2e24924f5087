package serde

import (
	"slices"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func init() { register(runtimePackage+"PojoSerializerSnapshot", 2, readPojo) }

// The flag byte that starts a POJO.
const (
	pojoNull           = 1
	pojoExactClass     = 2
	pojoNamedSubclass  = 4
	pojoTaggedSubclass = 8
)

const classField = "$class"

type pojo struct {
	record     // each field behind its null flag
	bare       []Type
	subclasses []pojoSubclass // the registered ones first, in tag order
	registered int
}

type pojoSubclass struct {
	class string
	*pojo              // nil if the subclass is no POJO itself
	shape *value.Shape // with classField
}

func readPojo(p *Parser, s *Snapshot) Type {
	class := p.UTF()
	nested := func(entry optionalEntry) Type {
		if entry.value == nil {
			return Opaque(entry.name, UnknownSize)
		}
		return p.framedChild(s, entry.value)
	}
	typ := new(pojo)
	var members []member
	for _, field := range p.optionalMap() {
		bare := nested(field)
		typ.bare, members = append(typ.bare, bare), append(members, member{field.name, nullIfTrue(bare)})
	}
	typ.record = *newRecord(class, members...)
	typ.size, typ.skipper = Variable, newFieldSkipper(typ.bare, true)

	registered := p.optionalMap()
	typ.registered = len(registered)
	for _, entry := range append(registered, p.optionalMap()...) {
		subclass, stored := pojoSubclass{class: entry.name}, nested(entry)
		if subclass.pojo, _ = stored.(*pojo); subclass.pojo != nil {
			subclass.shape = withLeadingField(classField, stored.Shape(), typ.shape)
		} else {
			typ.shape.Variants = append(typ.shape.Variants, stored.Shape())
		}
		typ.subclasses = append(typ.subclasses, subclass)
	}
	return typ
}

func (p *pojo) Decode(r *wire.Reader, t *value.Tape) {
	if ahead := r.Buffered(); t == nil && len(ahead) > 0 && ahead[0] == pojoExactClass {
		r.Advance(1)
		p.skipper.skip(r)
		return
	}
	switch flag := r.U8(); flag {
	case pojoExactClass:
		t.Begin(p.shape)
		p.decodeFields(r, t)
	case pojoNull:
		t.Null()
	case pojoNamedSubclass:
		p.decodeSubclass(r, t, p.findSubclass(r.Bytes(int(r.U16()))))
	case pojoTaggedSubclass:
		p.decodeSubclass(r, t, int(r.U8()))
	default:
		r.Failf("%#02x is not the flag byte of a POJO (%s)", flag, p.shape.Name)
	}
}

func (p *pojo) decodeFields(r *wire.Reader, t *value.Tape) {
	if t == nil {
		p.skipper.skip(r)
		return
	}
	for _, field := range p.bare {
		if !r.TakeZero() && r.Bool() {
			t.Null()
		} else {
			field.Decode(r, t)
		}
	}
	t.End()
}

func (p *pojo) findSubclass(class []byte) int {
	return slices.IndexFunc(p.subclasses, func(s pojoSubclass) bool { return s.class == string(class) })
}

func (p *pojo) decodeSubclass(r *wire.Reader, t *value.Tape, index int) {
	// A snapshot lists only the subclasses that its serializer had met when the header was written.
	if index < 0 || index >= len(p.subclasses) || p.subclasses[index].pojo == nil {
		r.Fail(ErrOpaque)
		return
	}
	subclass := &p.subclasses[index]
	if flag := r.U8(); flag != pojoExactClass {
		r.Failf("%#02x is not the flag byte of a POJO subclass (%s)", flag, subclass.class)
	}
	t.Begin(subclass.shape)
	t.String(subclass.class)
	subclass.decodeFields(r, t)
}

func (p *pojo) Encode(w *wire.Writer, v value.Value) error {
	if v.Kind() == value.Null {
		w.U8(pojoNull)
		return nil
	}
	class, isSubclass := v.Field(classField).Text()
	if !isSubclass {
		w.U8(pojoExactClass)
		return p.record.Encode(w, v)
	}
	index := p.findSubclass(class)
	if index < 0 || p.subclasses[index].pojo == nil {
		return value.Within("."+classField, v.Field(classField).Mismatch("a subclass that the snapshot describes"))
	}
	subclass := p.subclasses[index]
	values, err := v.ToFields(nil, subclass.shape)
	if err != nil {
		return err
	}
	if index < p.registered {
		w.Bytes([]byte{pojoTaggedSubclass, byte(index)})
	} else {
		w.U8(pojoNamedSubclass)
		if err := w.UTF(subclass.class); err != nil {
			return err
		}
	}
	w.U8(pojoExactClass)
	return subclass.encodeFields(w, values[1:])
}
