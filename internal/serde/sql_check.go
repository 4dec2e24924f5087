package serde

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// strictColumn looks inside a SQL value, where a column steps over it by its length.
type strictColumn struct {
	*column
	// A flat row has only numbers, strings and decimals, so the slots of the last two tell whether it is sound.
	flat       bool
	references []reference
	fixedSize  int // of the header and slots
}

// reference is a field of a flat row that may lie outside its slot.
type reference struct {
	nullBit, slot int
	inlines       bool
	least, most   uint64 // bytes
}

func (c *column) checksWithoutTape() bool {
	if c == nil {
		return true
	}
	return c.root != sqlUnknown && c.root != sqlRaw && c.root != sqlVariant && c.key.checksWithoutTape() && c.elem.checksWithoutTape() &&
		!slices.ContainsFunc(c.fields, func(field *column) bool { return !field.checksWithoutTape() })
}

func newStrictColumn(c *column) *strictColumn {
	s := &strictColumn{column: c, flat: c.root == sqlRow, fixedSize: rowHeaderSize(len(c.fields))}
	for i, field := range c.fields {
		switch ref := (reference{nullBit: rowKindBits + i, slot: s.fixedSize}); {
		case field.root < sqlUnknown:
		case field.root <= sqlBinary:
			ref.inlines, ref.most = true, math.MaxUint32
			s.references = append(s.references, ref)
		case field.root == sqlWideDecimal:
			ref.least, ref.most = 1, wideDecimalSize
			s.references = append(s.references, ref)
		default:
			s.flat = false
		}
		s.fixedSize += slotSize
	}
	return s
}

func (*strictColumn) FixedSize() int { return Variable }

func (s *strictColumn) Decode(r *wire.Reader, _ *value.Tape) {
	if s.root < sqlUnknown || s.root == sqlWideTimestamp {
		s.column.Decode(r, nil)
	} else if data := r.Framed(); !r.Failed() && !s.soundFlatRow(data) {
		s.decodeContent(r, nil, data)
	}
}

func (s *strictColumn) soundFlatRow(data []byte) bool {
	row := block{data, len(data) - s.fixedSize}
	if !s.flat || row.room < 0 || data[0] >= byte(len(rowKinds)) {
		return false
	}
	for i := range s.references {
		ref := &s.references[i]
		word := binary.LittleEndian.Uint64(data[ref.slot:])
		if row.isNull(ref.nullBit) || ref.inlines && word>>56&^longestInline == inlineMark {
			continue
		}
		size := uint64(uint32(word))
		if row.room -= int(size); size < ref.least || size > ref.most || word>>32+size > uint64(len(data)) || row.room < 0 {
			return false
		}
	}
	return true
}
