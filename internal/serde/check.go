package serde

import (
	"encoding/binary"
	"slices"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Checker tells that a value decodes, faster than decoding it would. It is safe for concurrent use.
type Checker struct {
	// Strict is a twin of the type, for use with a nil tape: what it steps over surely decodes. It fails
	// with ErrOpaque where decoding does and, unless Complete, where only decoding can tell.
	Strict   Type
	Complete bool

	Usual
	row *strictColumn
}

// Usual is the form of a number or a short string, which a loop can test without a call.
type Usual struct {
	size int // at which any bytes decode, or Variable
	text bool
}

// Exists is false of a type that has no such form.
func (u Usual) Exists() bool { return u.text || u.size >= 0 }

// Fits is true only if data is one value that decodes.
func (u Usual) Fits(data []byte) bool {
	if !u.text || uint(len(data)-1) >= 16 || cap(data) < 16 {
		return len(data) == u.size
	}
	top := &wire.TopBits[len(data)]
	return int(data[0]) == len(data) && binary.LittleEndian.Uint64(data[:8])&top[0]|binary.LittleEndian.Uint64(data[8:16])&top[1] == 0
}

// NewChecker returns nil for a nil type.
func NewChecker(typ Type) *Checker {
	if typ == nil {
		return nil
	}
	var b strictBuilder
	strict := b.of(typ)
	row, _ := strict.(*strictColumn)
	return &Checker{Strict: strict, Complete: !b.gaveUp, Usual: Usual{strict.FixedSize(), isString(strict)}, row: row}
}

// Passes is true only if data is one value that decodes. It resets r, which is passed in to save an allocation.
func (c *Checker) Passes(r *wire.Reader, data []byte) bool {
	return len(data) == c.size || c.examine(r, data)
}

func (c *Checker) examine(r *wire.Reader, data []byte) bool {
	if c.text && len(data) > 0 && int(data[0]) == len(data) && wire.ASCII(data) {
		return true
	}
	if c.row != nil && len(data) >= 4 && int(binary.BigEndian.Uint32(data)) == len(data)-4 && c.row.soundFlatRow(data[4:]) {
		return true
	}
	r.Reset(data)
	c.Strict.Decode(r, nil)
	return r.Done()
}

type strictBuilder struct{ gaveUp bool }

func (b *strictBuilder) of(typ Type) Type {
	if takesAnyBytes(typ) {
		return typ
	}
	switch typ := typ.(type) {
	case *byteArray, *unframed, *bigNumber, *untypedRow, *avro:
		return typ
	case *boolean:
		return &boolean{described: described{typ.shape, Variable}}
	case *enum, *epochMillis, *instant:
		return unsized{typ}
	case *local:
		return strictLocal{unsized{typ}, typ}
	case *text:
		twin := *typ
		twin.strict = true
		return &twin
	case *record:
		return b.record(typ)
	case *tuple:
		return b.record(&typ.record)
	case *scalaTuple:
		return b.record(&typ.record)
	case *TTL:
		return b.record(&typ.record)
	case *row:
		twin := *typ
		twin.fields = b.each(typ.fields)
		return &twin
	case *pojo:
		return b.pojo(typ)
	case *choice:
		twin := &choice{typ.described, slices.Clone(typ.byTag)}
		for tag, variant := range typ.byTag {
			if variant != nil {
				twin.byTag[tag] = b.record(variant)
			}
		}
		return twin
	case *option:
		return b.of(&typ.nullable)
	case *nullable:
		twin := *typ
		twin.inner, twin.size = b.of(typ.inner), Variable
		return &twin
	case *List:
		return &List{described: typ.described, Elem: b.of(typ.Elem)}
	case *Map:
		return &Map{described: typ.described, Key: b.of(typ.Key), stored: b.of(typ.stored)}
	}
	if c := columnOf(typ); c != nil && c.checksWithoutTape() {
		return newStrictColumn(c)
	}
	b.gaveUp = true
	return Opaque(typ.Shape().Name, Variable)
}

func (b *strictBuilder) each(types []Type) []Type {
	twins := make([]Type, len(types))
	for i, typ := range types {
		twins[i] = b.of(typ)
	}
	return twins
}

func (b *strictBuilder) record(rec *record) *record {
	return newRecord(rec.shape.Name, numbered(b.each(rec.fields))...)
}

func (b *strictBuilder) pojo(p *pojo) *pojo {
	twin := *p
	twin.skipper, twin.subclasses = newFieldSkipper(b.each(p.bare), true), slices.Clone(p.subclasses)
	for i, subclass := range p.subclasses {
		if subclass.pojo != nil {
			twin.subclasses[i].pojo = b.pojo(subclass.pojo)
		}
	}
	return &twin
}

// unsized hides a fixed size, by which a container would step over the value unseen.
type unsized struct{ Type }

func (unsized) FixedSize() int { return Variable }

type strictLocal struct {
	unsized
	local *local
}

func (s strictLocal) Decode(r *wire.Reader, _ *value.Tape) { s.local.read(r) }
