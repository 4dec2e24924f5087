package serde

import (
	"encoding/binary"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Flink SQL's binary rows and arrays are little-endian: a header with null bits, a slot for each
// value, and then the values that do not fit in their slots, each padded to eight bytes.

const (
	rowKindBits   = 8 // a row's header starts with its kind
	arrayLenBits  = 32
	inlineMark    = 0x80 // in a slot's last byte, beside the length of the string that the slot holds
	longestInline = slotSize - 1
)

func rowHeaderSize(arity int) int { return (rowKindBits + arity + 63) / 64 * 8 }
func arrayHeaderSize(n int) int   { return (arrayLenBits + n + 31) / 32 * 4 }

// block is a binary row or array that is being read.
type block struct {
	data []byte
	// room is what is left for values outside their slots. Without it, slots that all point at
	// the same bytes could make a small row decode to a huge one.
	room int
}

func (b *block) isNull(bit int) bool { return b.data[bit>>3]&(1<<(bit&7)) != 0 }

// decodeContent reads a value whose bytes are known.
func (c *column) decodeContent(r *wire.Reader, t *value.Tape, data []byte) {
	switch c.root {
	case sqlRow:
		c.decodeRow(r, t, data)
	case sqlString:
		t.Text(data)
	case sqlBinary, sqlBitmap:
		t.Bytes(data)
	case sqlWideDecimal:
		if len(data) == 0 || len(data) > wideDecimalSize {
			r.Failf("a %s has %d bytes", c.shape.Name, len(data))
			return
		}
		t.Decimal(data, int32(c.shape.Scale))
	case sqlArray:
		elems, n := c.elem.openArray(r, data)
		t.Begin(c.shape)
		for i := 0; i < n && !r.Failed(); i++ {
			c.elem.decodeElement(r, t, &elems, n, i)
		}
		t.End()
	case sqlMap:
		c.decodeMap(r, t, data)
	case sqlRaw:
		decodeEmbedded(r, t, c.raw, data)
	case sqlVariant:
		if dictionary, content, ok := cutAtLength(r, data, binary.BigEndian); ok {
			decodeVariant(r, t, dictionary, content)
		}
	}
}

// cutAtLength splits data that starts with the length of its first part.
func cutAtLength(r *wire.Reader, data []byte, order binary.ByteOrder) (first, second []byte, ok bool) {
	if len(data) < 4 || int64(order.Uint32(data)) > int64(len(data)-4) {
		r.Failf("the first part of a SQL map or variant is longer than the whole")
		return nil, nil, false
	}
	end := 4 + int(order.Uint32(data))
	return data[4:end], data[end:], true
}

func (c *column) decodeRow(r *wire.Reader, t *value.Tape, data []byte) {
	at := rowHeaderSize(len(c.fields))
	row := block{data, len(data) - at - slotSize*len(c.fields)}
	if row.room < 0 || int(data[0]) >= len(rowKinds) {
		r.Failf("%d bytes are not a SQL row of %d fields", len(data), len(c.fields))
		return
	}
	c.row.begin(t, data[0])
	for i, field := range c.fields {
		switch slot := data[at : at+slotSize]; {
		case row.isNull(rowKindBits + i):
			t.Null()
		case field.root <= sqlUnknown:
			field.decodeNumber(r, t, binary.LittleEndian.Uint64(slot))
		default:
			field.decodeReference(r, t, &row, slot)
		}
		at += slotSize
	}
	t.End()
}

// decodeReference reads a value that may lie outside its slot.
func (c *column) decodeReference(r *wire.Reader, t *value.Tape, from *block, slot []byte) {
	word := binary.LittleEndian.Uint64(slot)
	offset, size := word>>32, uint64(uint32(word))
	if c.root == sqlWideTimestamp {
		size = slotSize // The slot has the nanoseconds instead.
	}
	var data []byte
	switch last := slot[longestInline]; {
	case c.root <= sqlBinary && last&^longestInline == inlineMark:
		data = slot[:last&longestInline]
	case size <= uint64(from.room) && offset+size <= uint64(len(from.data)):
		data = from.data[offset : offset+size]
		from.room -= len(data)
	default:
		r.Failf("a %s of %d bytes at offset %d does not fit in its SQL row or array of %d", c.shape.Name, size, offset, len(from.data))
		return
	}
	switch c.root {
	case sqlString:
		t.Text(data)
	case sqlWideTimestamp:
		c.decodeTimestamp(r, t, int64(binary.LittleEndian.Uint64(data)), uint32(word))
	default:
		c.decodeContent(r, t, data)
	}
}

// openArray checks the size of an array of c, and counts its elements.
func (c *column) openArray(r *wire.Reader, data []byte) (block, int) {
	if len(data) >= 4 && int64(binary.LittleEndian.Uint32(data)) <= int64(len(data)) {
		n := int(binary.LittleEndian.Uint32(data))
		if room := len(data) - arrayHeaderSize(n) - n*c.width; room >= 0 {
			return block{data, room}, n
		}
	}
	r.Failf("%d bytes are not a SQL array of %s", len(data), c.shape.Name)
	return block{}, 0
}

func (c *column) decodeElement(r *wire.Reader, t *value.Tape, array *block, n, i int) {
	switch slot := array.data[arrayHeaderSize(n)+i*c.width:][:c.width]; {
	case array.isNull(arrayLenBits + i):
		t.Null()
	case c.root <= sqlUnknown:
		c.decodeNumber(r, t, littleEndian(slot))
	default:
		c.decodeReference(r, t, array, slot)
	}
}

// littleEndian reads up to eight bytes.
func littleEndian(data []byte) uint64 {
	if len(data) == 8 {
		return binary.LittleEndian.Uint64(data)
	}
	var n uint64
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// decodeMap reads the size of the array of keys, that array, and the array of values.
func (c *column) decodeMap(r *wire.Reader, t *value.Tape, data []byte) {
	first, second, _ := cutAtLength(r, data, binary.LittleEndian)
	keys, n := c.key.openArray(r, first)
	elems, elemCount := c.elem.openArray(r, second)
	if n != elemCount {
		r.Failf("a SQL map has %d keys and %d values", n, elemCount)
	}
	t.Begin(c.shape)
	for i := 0; i < n && !r.Failed(); i++ {
		c.key.decodeElement(r, t, &keys, n, i)
		c.elem.decodeElement(r, t, &elems, n, i)
	}
	t.End()
}

// decodeEmbedded reads a value of typ that fills data, and leaves r where it was. If the value
// is opaque, the row around it still is not.
func decodeEmbedded(r *wire.Reader, t *value.Tape, typ Type, data []byte) {
	outer := *r
	r.Reset(data)
	if typ.Decode(r, nil); r.FailedWith(ErrOpaque) {
		*r = outer
		t.Opaque(typ.Shape(), data)
		return
	}
	err := DecodeWhole(r, typ, data, t)
	if *r = outer; err != nil {
		r.Failf("inside a RAW value: %w", err)
	}
}
