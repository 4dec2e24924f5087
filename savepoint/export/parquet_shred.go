package export

import (
	"bytes"
	"math"
	"math/bits"
	"time"

	"github.com/segmentio/asm/utf8"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/export/internal/parquetfile"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// A shredder spreads nested values over the columns of a table.
type shredder struct {
	table   *parquetfile.Table
	text    []byte
	inexact bool // a value was rounded, or left null
}

func (n *node) null(repetition uint8) { n.end(repetition, n.absent) }

// end says in each column below n that the path goes no deeper than a definition level.
func (n *node) end(repetition, definition uint8) {
	for _, column := range n.columns {
		column.Null(repetition, definition)
	}
}

func (s *shredder) put(n *node, repetition uint8, v value.Value) {
	fits := v.Kind() == n.kind
	switch {
	case !fits:
	case n.kind == value.Int:
		number, _ := v.Int()
		fits = n.putInt(repetition, number)
	case n.kind == value.String:
		text, _ := v.Text()
		s.putText(n.leaf, repetition, text)
	case n.kind == value.Record:
		fits = s.putRecord(n, repetition, v)
	default:
		fits = s.putRarer(n, repetition, v)
	}
	if !fits {
		s.putMisfit(n, repetition, v)
	}
}

// putMisfit takes a value that is not of the node's kind, or out of its range.
func (s *shredder) putMisfit(n *node, repetition uint8, v value.Value) {
	switch kind := v.Kind(); {
	case kind == value.Null || kind == value.Missing:
		n.null(repetition)
	case n.kind == value.Union:
		s.text = v.AppendJSON(s.text[:0])
		n.leaf.JSON(repetition, s.text)
	case kind == value.Int && n.kind == value.Decimal && n.shape == uint64Shape:
		number, _ := v.Int()
		n.leaf.Int128(repetition, 0, uint64(number))
	default:
		s.inexact = true
		n.null(repetition)
	}
}

// putRarer takes a value of the node's kind. It writes nothing, and returns false, if that still does not fit.
func (s *shredder) putRarer(n *node, repetition uint8, v value.Value) bool {
	switch n.kind {
	case value.Float:
		if f, width := v.Float(); !n.narrow() {
			n.leaf.Double(repetition, f)
		} else {
			n.leaf.Float(repetition, float32(f))
			s.inexact = s.inexact || width != 32
		}
	case value.Bool:
		b, _ := v.Bool()
		n.leaf.Bool(repetition, b)
	case value.Bytes:
		data, _ := v.Bytes()
		n.leaf.Bytes(repetition, data)
	case value.Decimal:
		digits, _ := v.Text()
		return n.putDecimal(repetition, digits)
	case value.List:
		s.putList(n, repetition, v)
	case value.Map:
		s.putMap(n, repetition, v)
	case value.Opaque:
		data, _ := v.Bytes()
		s.putText(n.leaf, repetition, n.opaqueName)
		n.columns[1].Bytes(repetition, data)
	default:
		at, _ := v.Time()
		return s.putTime(n, repetition, at)
	}
	return true
}

func (n *node) putInt(repetition uint8, number int64) bool {
	switch {
	case !n.narrow():
		n.leaf.Int64(repetition, number)
	case number == int64(int32(number)):
		n.leaf.Int32(repetition, int32(number))
	default:
		return false
	}
	return true
}

// putText replaces a lone surrogate, since readers refuse a whole file for one.
func (s *shredder) putText(column *parquetfile.Column, repetition uint8, text []byte) {
	if (len(text) > wire.ShortText || !wire.ASCII(text)) && !utf8.Valid(text) {
		text, s.inexact = bytes.ToValidUTF8(text, []byte("\uFFFD")), true
	}
	column.Bytes(repetition, text)
}

func (s *shredder) putRecord(n *node, repetition uint8, v value.Value) bool {
	placed := n.placer.place(v.Shape())
	if !placed.fits {
		return false
	}
	i := 0
	for field := range v.Elems() {
		s.put(n.children[placed.present[i]], repetition, field)
		i++
	}
	for _, member := range placed.absent {
		n.children[member].null(repetition)
	}
	return true
}

func (s *shredder) putList(n *node, repetition uint8, v value.Value) {
	empty := true
	for elem := range v.Elems() {
		s.put(n.children[0], repetition, elem)
		repetition, empty = n.repeats, false
	}
	if empty {
		n.end(repetition, n.absent+1)
	}
}

var nullKey = []byte(value.NullKey)

func (s *shredder) putMap(n *node, repetition uint8, v value.Value) {
	empty := true
	for key, elem := range v.Entries() {
		if len(n.children) == 2 {
			s.put(n.children[0], repetition, key)
		} else if text, ok := key.Text(); ok {
			s.putText(n.leaf, repetition, text)
		} else {
			n.leaf.Bytes(repetition, nullKey)
			s.inexact = s.inexact || key.Kind() != value.Null
		}
		s.put(n.children[len(n.children)-1], repetition, elem)
		repetition, empty = n.repeats, false
	}
	if empty {
		n.end(repetition, n.absent+1)
	}
}

func (s *shredder) putTime(n *node, repetition uint8, at time.Time) bool {
	seconds, nanos := at.Unix(), int64(at.Nanosecond())
	if n.kind == value.Date {
		days := seconds / value.SecondsPerDay
		fits := max(days, -days) < math.MaxInt32
		if fits {
			n.leaf.Int32(repetition, int32(days))
		}
		return fits
	}
	most, ticks := int64(math.MaxInt64/1_000_000_000), nanos
	if n.ticksPerSecond == 1e6 {
		most, ticks = (math.MaxInt64-1<<50)/1_000_000, nanos/1000 // Readers keep the last years for infinity.
		s.inexact = s.inexact || nanos%1000 != 0
	}
	if max(seconds, -seconds) >= most {
		return false
	}
	n.leaf.Int64(repetition, seconds*n.ticksPerSecond+ticks)
	return true
}

func (n *node) putDecimal(repetition uint8, text []byte) bool {
	if !n.fixedPoint() {
		n.leaf.Bytes(repetition, text)
		return true
	}
	var high, low uint64
	digits, scale := 0, 0
	unsigned, negative := bytes.CutPrefix(text, []byte("-"))
	for i, c := range unsigned {
		if c == '.' {
			scale = len(unsigned) - i - 1
			continue
		}
		if digits > 0 || c != '0' {
			digits++
		}
		if c-'0' > 9 || digits > n.shape.Precision {
			return false
		}
		upper, lower := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(lower, uint64(c-'0'), 0)
		high = 10*high + upper + carry
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high, _ = bits.Sub64(0, high, borrow)
	}
	switch {
	case scale != n.shape.Scale:
		return false
	case n.shape.Precision > parquetfile.NarrowDigits:
		n.leaf.Int128(repetition, high, low)
	default:
		n.leaf.Int64(repetition, int64(low))
	}
	return true
}
