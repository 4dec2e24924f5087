package serde

import (
	"encoding/binary"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// fieldSkipper steps over the fields of a record or POJO, several at a time while they have their usual form.
type fieldSkipper struct {
	strides []stride
	flagged bool // each field follows a null flag
}

// stride is adjacent fields of fixed size, and the string behind them if there is one. In their
// usual form none is null, and the string is short and ASCII.
type stride struct {
	zeros   [strideSize / 8]uint64 // the bits that the usual form has clear
	size    int                    // without the string
	text    bool
	unusual bool // the fields have no usual form
	fields  []Type
}

const strideSize = 32

func newFieldSkipper(fields []Type, flagged bool) fieldSkipper {
	skipper, open := fieldSkipper{flagged: flagged}, false
	for _, field := range fields {
		isText := isString(field)
		_, isBool := field.(*boolean)
		unusual := !isText && !isBool && !takesAnyBytes(field)
		size := max(field.FixedSize(), 0)
		if isBool {
			size = 1 // Its strict twin reports none.
		}
		if last := len(skipper.strides) - 1; !open || skipper.strides[last].unusual != unusual || !unusual && skipper.strides[last].size+1+size >= strideSize {
			skipper.strides = append(skipper.strides, stride{unusual: unusual})
		}
		s := &skipper.strides[len(skipper.strides)-1]
		if s.fields, s.text, open = append(s.fields, field), isText, !isText; unusual {
			continue
		}
		if flagged {
			s.expectClear(0xff)
			s.size++
		}
		if isBool {
			s.expectClear(0xfe)
		}
		s.size += size
	}
	return skipper
}

func isString(typ Type) bool {
	str, ok := typ.(*text)
	return ok && str.countOffset == 1
}

// takesAnyBytes is true of the small types that give a meaning to any bytes of their fixed size.
func takesAnyBytes(typ Type) bool {
	switch typ := typ.(type) {
	case *integer, *floating, *char, *nothing, *marker, *VoidNamespace, *sortedLong:
		return true
	case *epochMillis:
		return !typ.withNanos
	}
	return false
}

// expectClear speaks of the byte behind those that the stride has so far.
func (s *stride) expectClear(bits uint64) { s.zeros[s.size/8] |= bits << (s.size % 8 * 8) }

func (k *fieldSkipper) skip(r *wire.Reader) {
	le, data, at := binary.LittleEndian, r.Buffered(), 0
	for i := range k.strides {
		s := &k.strides[i]
		if !s.unusual && cap(data)-at >= strideSize+wire.ShortText {
			block := (*[strideSize + wire.ShortText]byte)(data[at : at+strideSize+wire.ShortText])
			stray := le.Uint64(block[:])&s.zeros[0] | le.Uint64(block[8:])&s.zeros[1] | le.Uint64(block[16:])&s.zeros[2] | le.Uint64(block[24:])&s.zeros[3]
			end := at + s.size
			if s.text {
				counted := block[s.size%strideSize:]
				if length := counted[0] - 1; length <= wire.ShortText {
					top := &wire.TopBits[length]
					stray |= le.Uint64(counted[1:])&top[0] | le.Uint64(counted[9:])&top[1] | le.Uint64(counted[17:])&top[2] | le.Uint64(counted[25:])&top[3]
					end += int(counted[0])
				} else {
					stray = 1
				}
			}
			if stray == 0 && end <= len(data) {
				at = end
				continue
			}
		}
		r.Advance(at)
		k.skipEach(r, s.fields)
		data, at = r.Buffered(), 0
	}
	r.Advance(at)
}

func (k *fieldSkipper) skipEach(r *wire.Reader, fields []Type) {
	for _, field := range fields {
		switch {
		case k.flagged && !r.TakeZero() && r.Bool():
		case k.flagged && field.FixedSize() >= 0:
			r.Skip(field.FixedSize())
		default:
			field.Decode(r, nil)
		}
	}
}
