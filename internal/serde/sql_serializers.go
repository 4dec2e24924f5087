package serde

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/stateinspect/stateinspect/internal/javaser"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// The serializers of Flink SQL other than those of rows.

const (
	sqlRuntimePackage = flinkPackage + "table.runtime."
	sqlTypePackage    = sqlRuntimePackage + "typeutils."
)

func init() {
	registerSQLValues()
	registerSQLCollections()
	registerSQLOperatorState()
}

func registerSQLValues() {
	registerSimple(innerSnapshot(sqlTypePackage, "StringData"), func() Type {
		return newColumn(sqlString, &value.Shape{Kind: value.String, Name: "STRING"})
	})
	register(sqlTypePackage+"DecimalDataSerializer$DecimalSerializerSnapshot", 3, func(p *Parser, _ *Snapshot) Type {
		return newDecimalColumn(int(p.I32()), int(p.I32()))
	})
	register(innerSnapshot(sqlTypePackage, "TimestampData"), 1, func(p *Parser, _ *Snapshot) Type {
		return newTimestampColumn(value.DateTime, "TIMESTAMP", int(p.I32()))
	})
	registerSimple(innerSnapshot(basePackage, "Variant"), func() Type { return newVariantColumn() })
	registerSimple(innerSnapshot(basePackage, "Bitmap"), func() Type { return newBitmapColumn() })
	registerWrapper(innerSnapshot(sqlTypePackage, "RawValueData"), 0, 1, func(n []Type) Type { return newRawColumn(n[0]) })
	// These two follow their SQL types with their element serializers, as Java objects.
	register(innerSnapshot(sqlTypePackage, "ArrayData"), 3, func(p *Parser, _ *Snapshot) Type {
		elem := p.column(javaser.Read(&p.Reader), nil)
		javaser.Read(&p.Reader)
		return newArrayColumn(elem)
	})
	register(innerSnapshot(sqlTypePackage, "MapData"), 3, func(p *Parser, _ *Snapshot) Type {
		key, elem := p.column(javaser.Read(&p.Reader), nil), p.column(javaser.Read(&p.Reader), nil)
		javaser.Read(&p.Reader)
		javaser.Read(&p.Reader)
		return newMapColumn(key, elem)
	})
	registerComposite(innerSnapshot(sqlTypePackage, "External"), 1, 1, func(p *Parser, _ *Snapshot, nested func() []Type) Type {
		dataType := javaser.Read(&p.Reader)
		// A flag that changes no stored byte was added after Flink 1.12, under the same version.
		if p.Need(4) && binary.BigEndian.Uint32(p.Buffered()) != nestedMagic {
			p.Bool()
		}
		internal := nested()[0]
		if c := p.column(dataType.Field("logicalType"), internal); c.root != sqlUnknown {
			return c
		}
		return internal
	})
}

// newBitmapColumn shows a bitmap in Roaring's portable format, since a few bytes can stand for billions of numbers.
func newBitmapColumn() *column {
	return newColumn(sqlBitmap, &value.Shape{Kind: value.Bytes, Name: "BITMAP"})
}

func registerSQLCollections() {
	const viewPackage = flinkPackage + "table.dataview."
	registerSimple(innerSnapshot(viewPackage, "Null"), func() Type { return newNothing("Null", 1) })
	for _, view := range []string{"ListView", "MapView"} {
		registerTransparent(viewPackage+view+"SerializerSnapshot", 1)
	}
	registerWrapper(viewPackage+"NullAwareMapSerializerSnapshot", 1, 2, func(n []Type) Type {
		return newMap("Map", nullIfTrue(n[0]), n[1])
	})
	register(sqlTypePackage+"SortedMapSerializerSnapshot", 3, func(p *Parser, s *Snapshot) Type {
		javaser.Read(&p.Reader) // the comparator
		n := p.nested(s, 2)
		return newMap("SortedMap", n[0], n[1])
	})
	registerComposite(innerSnapshot(sqlTypePackage, "LinkedList"), 3, 1, func(p *Parser, s *Snapshot, nested func() []Type) Type {
		masked := s.OuterVersion == 2 || s.OuterVersion > 2 && p.Bool()
		list := newList("LinkedList", nested()[0])
		if masked {
			return &maskedList{list.described, list.Elem}
		}
		return list
	})
}

func registerSQLOperatorState() {
	registerSimple(sqlRuntimePackage+"operators.window.CountWindow$Serializer$CountWindowSerializerSnapshot", func() Type {
		return newRecord("CountWindow", member{"id", newLong()})
	})
	registerWrapper(innerSnapshot(sqlTypePackage, "WindowKey"), 1, 1, func(n []Type) Type {
		return newRecord("WindowKey", member{"window", newLong()}, member{"key", AsKey(n[0])})
	})
	registerSimple(innerSnapshot(sqlRuntimePackage+"operators.sink.", "SortedLong"), func() Type {
		return &sortedLong{described{newLong().Shape(), 8}}
	})

	const multisetPackage = sqlRuntimePackage + "sequencedmultisetstate.linked."
	registerRecord(innerSnapshot(multisetPackage, "RowSqnInfo"), 0, "RowSqnInfo", "first_sequence", "last_sequence")
	registerRecord(innerSnapshot(multisetPackage, "MetaSqnInfo"), 0, "MetaSqnInfo", "high_sequence", "size")
	registerRecord(innerSnapshot(multisetPackage, "Node"), 0, "Node",
		"row", "sequence", "previous_sequence", "next_sequence", "next_sequence_for_row", "timestamp")
	register(multisetPackage+"RowDataKeySerializerSnapshot", 0, func(p *Parser, s *Snapshot) Type {
		p.Framed() // generated code that compares rows
		p.Framed() // and that hashes them
		return newTransparent(s.Class, p.child(s))
	})
}

// registerRecord is for a composite snapshot with one nested serializer for each field.
func registerRecord(class string, newestOuter int32, name string, fields ...string) {
	registerWrapper(class, newestOuter, len(fields), func(nested []Type) Type {
		members := make([]member, len(fields))
		for i, field := range fields {
			members[i] = member{field, nested[i]}
		}
		return newRecord(name, members...)
	})
}

// transparent stores just what the serializer inside it does, for a class with a hashCode of its own.
type transparent struct {
	Type
	shape *value.Shape
}

func newTransparent(class string, inner Type) Type {
	return &transparent{inner, wrappedBy(class, inner)}
}

func (tr *transparent) Shape() *value.Shape { return tr.shape }

func registerTransparent(class string, newestOuter int32) {
	registerWrapper(class, newestOuter, 1, func(n []Type) Type { return newTransparent(class, n[0]) })
}

// sortedLong flips the sign bit, so that the bytes sort as the numbers do.
type sortedLong struct{ described }

func (*sortedLong) Decode(r *wire.Reader, t *value.Tape) { t.Int(r.I64() ^ math.MinInt64) }

func (*sortedLong) Encode(w *wire.Writer, v value.Value) error {
	n, err := v.ToInt(64)
	w.I64(n ^ math.MinInt64)
	return err
}

// maskedList is an int count, a bit for each element that is null, high bit first, and the other elements.
type maskedList struct {
	described
	elem Type
}

func (l *maskedList) Decode(r *wire.Reader, t *value.Tape) {
	n := r.Count(0)
	mask := r.Bytes((n + 7) / 8)
	if t == nil { // The mask does not outlive a refill, and skipping needs only its count.
		count := n
		for i, nulls := range mask {
			n -= bits.OnesCount8(nulls >> max(0, 8*(i+1)-count)) // Flink ignores the bits behind the last element.
		}
		mask = nil
	}
	t.Begin(l.shape)
	for i := 0; i < n && !r.Failed(); i++ {
		if mask != nil && mask[i/8]&(0x80>>(i%8)) != 0 {
			t.Null()
		} else {
			l.elem.Decode(r, t)
		}
	}
	t.End()
}

func (l *maskedList) Encode(w *wire.Writer, v value.Value) error {
	w.Count(v.Len())
	mask := len(w.Buf)
	w.Bytes(make([]byte, (v.Len()+7)/8))
	return encodeElements(v, func(i int, elem value.Value) error {
		if elem.Kind() == value.Null {
			w.Buf[mask+i/8] |= 0x80 >> (i % 8)
			return nil
		}
		return l.elem.Encode(w, elem)
	})
}
