package value

import (
	"math"
	"math/big"
	"strconv"

	"github.com/stateinspect/stateinspect/internal/escape"
)

// Tape receives decoded data, one call for each scalar and a Begin and End around the
// children of a list, map (key, value, key, value…) or record (its fields in order).
//
// It keeps the data as a flat list of nodes for [Value] to read or, between [Tape.StartJSON]
// and [Tape.FinishJSON], writes it straight out as JSON. A nil tape ignores every call,
// which is how a decoder skips. A tape that is reused stops allocating.
type Tape struct {
	nodes []node
	open  []int // the containers that have begun and not ended
	arena []byte

	json    jsonWriter
	writing bool
	bigInt  *big.Int
}

type node struct {
	kind  Kind
	aux   int32 // nanoseconds, or the width of a float
	end   int32 // index after the node's last descendant
	num   int64
	data  []byte
	shape *Shape
}

// Reset empties the tape, which invalidates its values.
func (t *Tape) Reset() {
	t.nodes, t.open, t.arena = t.nodes[:0], t.open[:0], t.arena[:0]
}

// Mark is a place on a tape.
type Mark struct {
	size, depth int
	written     int // by the innermost open JSON container
}

// Mark returns the current place, for [Tape.Value] and [Tape.Rollback].
func (t *Tape) Mark() Mark {
	switch {
	case t == nil:
		return Mark{}
	case t.writing:
		return Mark{len(t.json.out), len(t.json.outer), t.json.top.written}
	}
	return Mark{size: len(t.nodes), depth: len(t.open)}
}

// Rollback takes back everything written since m.
func (t *Tape) Rollback(m Mark) {
	switch {
	case t == nil:
	case t.writing:
		t.json.rollback(m)
	default:
		t.nodes, t.open = t.nodes[:m.size], t.open[:m.depth]
	}
}

// Value returns the value that was written at m.
func (t *Tape) Value(m Mark) Value { return Value{tape: t, at: int32(m.size)} }

// add fills the node in place. Copying a whole one that was just built stalls the processor.
func (t *Tape) add(kind Kind, num int64, aux int32, data []byte, shape *Shape) {
	t.nodes = append(t.nodes, node{})
	n := &t.nodes[len(t.nodes)-1]
	n.kind, n.aux, n.end, n.num, n.data, n.shape = kind, aux, int32(len(t.nodes)), num, data, shape
}

// Scratch returns an empty slice to build text or bytes in. Pass the result to [Tape.Keep].
func (t *Tape) Scratch() []byte {
	const leastRoom = 64
	if cap(t.arena)-len(t.arena) < leastRoom {
		t.arena = make([]byte, 0, 2*cap(t.arena)+4*leastRoom) // Earlier values keep the old one alive.
	}
	return t.arena[len(t.arena):]
}

// Keep makes data, built on [Tape.Scratch], last as long as the tape's values.
func (t *Tape) Keep(data []byte) []byte {
	switch {
	case cap(data) > cap(t.arena)-len(t.arena): // It outgrew the arena, so it has memory of its own.
		if t.writing {
			t.arena = data[:0]
		} else {
			t.arena = make([]byte, 0, 2*cap(t.arena)+cap(data))
		}
	case !t.writing:
		t.arena = t.arena[:len(t.arena)+len(data)]
	}
	return data
}

// Null writes a null.
func (t *Tape) Null() {
	switch {
	case t == nil:
	case t.writing:
		t.json.null()
	default:
		t.add(Null, 0, 0, nil, nil)
	}
}

// Bool writes a boolean.
func (t *Tape) Bool(v bool) {
	switch {
	case t == nil:
	case t.writing:
		t.json.out = strconv.AppendBool(t.json.next(), v)
	case v:
		t.add(Bool, 1, 0, nil, nil)
	default:
		t.add(Bool, 0, 0, nil, nil)
	}
}

// Int writes an integer.
func (t *Tape) Int(v int64) {
	switch {
	case t == nil:
	case t.writing:
		t.json.out = AppendInt(t.json.next(), v)
	default:
		t.add(Int, v, 0, nil, nil)
	}
}

// Float writes a number that has 32 or 64 bits.
func (t *Tape) Float(v float64, bits int) {
	switch {
	case t == nil:
	case t.writing:
		t.json.out = appendFloat(t.json.next(), v, bits)
	default:
		t.add(Float, int64(math.Float64bits(v)), int32(bits), nil, nil)
	}
}

// Text writes a string, given as UTF-8 in which a lone surrogate is encoded like any other
// character. The tape borrows the slice.
func (t *Tape) Text(text []byte) {
	switch {
	case t == nil:
	case t.writing:
		out, done := escape.ShortJSON(t.json.next(), text)
		if !done {
			out = appendQuoted(out, text, t.json.drain)
		}
		t.json.out = out
	default:
		t.add(String, 0, 0, text, nil)
	}
}

// String writes a string that the tape copies.
func (t *Tape) String(text string) {
	if t != nil {
		t.Text(t.Keep(append(t.Scratch(), text...)))
	}
}

// Bytes writes a byte array. The tape borrows the slice.
func (t *Tape) Bytes(data []byte) { t.scalar(Bytes, 0, 0, data, nil) }

// Opaque writes bytes that only the serializer named by shape could read. The tape borrows them.
func (t *Tape) Opaque(shape *Shape, data []byte) {
	t.scalar(Opaque, 0, 0, data, shape)
}

// Instant writes a point in time, counted from 1970.
func (t *Tape) Instant(seconds int64, nanos int32) {
	t.scalar(Instant, seconds, nanos, nil, nil)
}

// InstantMillis writes a point in time given in milliseconds since 1970.
func (t *Tape) InstantMillis(millis int64) { t.Instant(SplitMillis(millis)) }

// DateTime writes a date and time without a zone, counted from 1970 as if in UTC.
func (t *Tape) DateTime(seconds int64, nanos int32) {
	t.scalar(DateTime, seconds, nanos, nil, nil)
}

// Date writes a date, counted in days from 1970.
func (t *Tape) Date(days int64) { t.scalar(Date, days*SecondsPerDay, 0, nil, nil) }

// Time writes a time of day, counted from midnight.
func (t *Tape) Time(seconds int64, nanos int32) { t.scalar(Time, seconds, nanos, nil, nil) }

// Decimal writes unscaled × 10^-scale, with unscaled in big-endian two's complement.
func (t *Tape) Decimal(unscaled []byte, scale int32) {
	if t != nil {
		t.decimal(t.appendUnscaled(t.Scratch(), unscaled), scale)
	}
}

// SmallDecimal writes unscaled × 10^-scale.
func (t *Tape) SmallDecimal(unscaled int64, scale int32) {
	if t != nil {
		t.decimal(AppendInt(t.Scratch(), unscaled), scale)
	}
}

func (t *Tape) decimal(digits []byte, scale int32) {
	t.scalar(Decimal, 0, 0, t.Keep(applyScale(digits, int64(scale))), nil)
}

func (t *Tape) scalar(kind Kind, num int64, aux int32, data []byte, shape *Shape) {
	switch {
	case t == nil:
	case t.writing:
		t.json.scalar(&node{kind: kind, aux: aux, num: num, data: data, shape: shape})
	default:
		t.add(kind, num, aux, data, shape)
	}
}

// Begin opens a list, map or record.
func (t *Tape) Begin(shape *Shape) {
	switch {
	case t == nil:
	case t.writing:
		t.json.begin(shape)
	default:
		t.open = append(t.open, len(t.nodes))
		t.add(shape.Kind, 0, 0, nil, shape)
	}
}

// End closes what the matching Begin opened.
func (t *Tape) End() {
	switch {
	case t == nil:
	case t.writing:
		t.json.end()
	default:
		last := len(t.open) - 1
		t.nodes[t.open[last]].end = int32(len(t.nodes))
		t.open = t.open[:last]
	}
}

// Copy writes v, borrowing its text and bytes.
func (t *Tape) Copy(v Value) {
	switch n := v.node(); n.kind {
	case Missing, Null:
		t.Null()
	case Bool:
		t.Bool(n.num != 0)
	case Int:
		t.Int(n.num)
	case Float:
		t.Float(math.Float64frombits(uint64(n.num)), int(n.aux))
	case String:
		t.Text(n.data)
	case List, Map, Record:
		t.Begin(n.shape)
		for child := range v.children() {
			t.Copy(child)
		}
		t.End()
	default:
		t.scalar(n.kind, n.num, n.aux, n.data, n.shape)
	}
}
