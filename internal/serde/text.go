package serde

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func init() {
	registerSimple(innerSnapshot(basePackage, "String"), newString)
	registerSimple(innerSnapshot(basePackage, "StringValue"), func() Type { return newText("StringValue", 0) })
	registerSimple(innerSnapshot(basePackage+"array.", "BytePrimitiveArray"), newByteArray)
	// PyFlink keeps map keys and windows in these, as the bytes that Python wrote.
	registerSimple(innerSnapshot(streamingPackage+"api.utils.", "ByteArrayWrapper"), newByteArray)
}

// text is Flink's string format: a varint count of UTF-16 units, then a varint for each unit.
type text struct {
	described
	alwaysHashable
	countOffset int  // 1 where a count of 0 stands for null
	strict      bool // see Checker
}

func newString() Type { return newText("String", 1) }

func newText(name string, countOffset int) Type {
	return &text{described: described{&value.Shape{Kind: value.String, Name: name}, Variable}, countOffset: countOffset}
}

// units reads the count, which is -1 for null.
func (s *text) units(r *wire.Reader) int {
	if ahead := r.Buffered(); len(ahead) > 0 && ahead[0] < 0x80 {
		r.Advance(1)
		return int(ahead[0]) - s.countOffset
	}
	n := r.Uvarint()
	if n > math.MaxInt32 {
		r.Failf("a string claims %d characters", n)
		return -1
	}
	return int(n) - s.countOffset
}

func (s *text) Decode(r *wire.Reader, t *value.Tape) {
	// Most strings are short and ASCII, and so are already UTF-8 behind a one-byte count.
	if ahead := r.Buffered(); len(ahead) > 0 && ahead[0] < 0x80 {
		if end := 1 + int(ahead[0]) - s.countOffset; end > 0 && end <= len(ahead) && wire.ASCII(ahead[1:end]) {
			if r.Advance(end); t != nil {
				t.Text(ahead[1:end])
			}
			return
		}
	}
	switch n := s.units(r); {
	case n < 0:
		t.Null()
	case t == nil && s.strict:
		skipUnits(r, n, true)
	case !r.Need(n):
	case t == nil:
		skipUnits(r, n, false) // Flink reads on through a unit of any length.
	case wire.ASCII(r.Buffered()[:n]):
		t.Text(r.Bytes(n))
	default:
		t.Text(t.Keep(appendUnits(t.Scratch(), r, n)))
	}
}

const topBits = 0x8080808080808080

// skipUnits, if strict, refuses a unit of more than three bytes. It takes what is at hand, so that a long string need not fit in the window.
func skipUnits(r *wire.Reader, n int, strict bool) {
	le := binary.LittleEndian
	var behind, overlong uint64 // behind has the top bits of the last eight bytes
	for n > 0 && r.Need(1) {
		data := r.Buffered()
		size := len(data)
		for ; n >= 32 && len(data) >= 32; data = data[32:] {
			// One word has the top bits of four, each a bit lower than the last.
			continued := le.Uint64(data)&topBits | le.Uint64(data[8:])&topBits>>1 | le.Uint64(data[16:])&topBits>>2 | le.Uint64(data[24:])&topBits>>3
			before := continued>>1 | behind
			overlong |= continued & (continued<<8 | before>>56) & (continued<<16 | before>>48)
			n, behind = n-32+bits.OnesCount64(continued), continued<<3&topBits
		}
		for ; n > 0 && len(data) > 0; data = data[1:] {
			top := uint64(data[0]&0x80) << 56
			overlong |= top & behind & (behind << 8)
			n, behind = n-1+int(top>>63), top|behind>>8
		}
		if r.Advance(size - len(data)); strict && overlong != 0 {
			r.Failf("a character takes more than three bytes")
		}
	}
}

func (s *text) Encode(w *wire.Writer, v value.Value) error {
	if v.Kind() == value.Null && s.countOffset == 1 {
		w.U8(0)
		return nil
	}
	content, err := v.ToText()
	if wire.ASCII(content) {
		w.Uvarint(uint64(len(content) + s.countOffset))
		w.Bytes(content)
		return err
	}
	n := s.countOffset
	for range wire.Units(content) {
		n++
	}
	w.Uvarint(uint64(n))
	for unit := range wire.Units(content) {
		w.Uvarint(uint64(unit))
	}
	return nil
}

func (s *text) HashCode(r *wire.Reader) int32 {
	var hash int32
	n := s.units(r)
	if ahead := r.Buffered(); n >= 0 && n <= len(ahead) {
		if hash, ascii := hashASCII(ahead[:n]); ascii {
			r.Advance(n)
			return hash
		}
	}
	for ; n > 0 && !r.Failed(); n-- {
		hash = 31*hash + int32(uint16(r.Uvarint()))
	}
	return hash
}

// hashASCII takes four characters at a time, since each step has to wait for the last.
func hashASCII(text []byte) (hash int32, ascii bool) {
	var all uint32
	for ; len(text) >= 4; text = text[4:] {
		word := binary.LittleEndian.Uint32(text)
		pairs := word&0x00ff00ff*31 + word>>8&0x00ff00ff
		hash, all = hash*(31*31*31*31)+int32(pairs&0xffff*(31*31)+pairs>>16), all|word
	}
	for _, b := range text {
		hash, all = 31*hash+int32(b), all|uint32(b)
	}
	return hash, all&0x80808080 == 0
}

type char struct {
	described
	alwaysHashable
}

func newChar() Type {
	return &char{described: described{&value.Shape{Kind: value.String, Name: "Character", Bits: 16}, 2}}
}

func (*char) Decode(r *wire.Reader, t *value.Tape) {
	if unit := r.U16(); t != nil {
		t.Text(t.Keep(wire.AppendUnit(t.Scratch(), unit)))
	}
}

func (*char) Encode(w *wire.Writer, v value.Value) error {
	content, _ := v.ToText()
	units := slices.Collect(wire.Units(content))
	if len(units) != 1 {
		return v.Mismatch("a string of one character")
	}
	w.U16(units[0])
	return nil
}

func (*char) HashCode(r *wire.Reader) int32 { return int32(r.U16()) }

type byteArray struct{ described }

func newByteArray() Type {
	return &byteArray{described{&value.Shape{Kind: value.Bytes, Name: "byte[]"}, Variable}}
}

func (*byteArray) Decode(r *wire.Reader, t *value.Tape) {
	if t == nil {
		r.Skip(r.Count(1))
	} else {
		t.Bytes(r.Framed())
	}
}

func (*byteArray) Encode(w *wire.Writer, v value.Value) error {
	data, err := v.ToBytes()
	w.Framed(data)
	return err
}

type unframed struct{ described }

// Unframed is bytes that reach to the end of the data, as a coordinator's state does.
func Unframed() Type {
	return &unframed{described{&value.Shape{Kind: value.Bytes, Name: "bytes"}, Variable}}
}

func (*unframed) Decode(r *wire.Reader, t *value.Tape) { t.Bytes(r.Rest()) }

func (*unframed) Encode(w *wire.Writer, v value.Value) error {
	data, err := v.ToBytes()
	w.Bytes(data)
	return err
}
