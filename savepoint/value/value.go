package value

import (
	"iter"
	"math"
	"slices"
	"time"
)

// Value is a view of one decoded value. It is valid until its tape is reset, which for a
// row's value means until the next row. The zero Value is [Missing], and every accessor
// is safe on a value of another kind, so lookups chain: v.Field("a").Field("b").Int().
type Value struct {
	tape *Tape
	at   int32
}

var missing node

func (v Value) node() *node {
	if v.tape == nil {
		return &missing
	}
	return &v.tape.nodes[v.at]
}

// Kind tells what v is.
func (v Value) Kind() Kind { return v.node().kind }

// Shape returns the shape of a List, Map, Record or Opaque value, and nil for the others.
func (v Value) Shape() *Shape { return v.node().shape }

// Bool returns a Bool.
func (v Value) Bool() (b, ok bool) {
	n := v.node()
	return n.kind == Bool && n.num != 0, n.kind == Bool
}

// Int returns an Int.
func (v Value) Int() (int64, bool) {
	if n := v.node(); n.kind == Int {
		return n.num, true
	}
	return 0, false
}

// Float returns a Float, and whether it has 32 or 64 bits; 0 bits if v is no Float.
func (v Value) Float() (f float64, bits int) {
	if n := v.node(); n.kind == Float {
		return math.Float64frombits(uint64(n.num)), int(n.aux)
	}
	return 0, 0
}

// Text returns a String, or the digits of a Decimal. The slice is borrowed.
func (v Value) Text() ([]byte, bool) {
	if n := v.node(); n.kind == String || n.kind == Decimal {
		return slices.Clip(n.data), true
	}
	return nil, false
}

// Bytes returns the content of a Bytes or Opaque value. The slice is borrowed.
func (v Value) Bytes() ([]byte, bool) {
	if n := v.node(); n.kind == Bytes || n.kind == Opaque {
		return slices.Clip(n.data), true
	}
	return nil, false
}

// Time returns an Instant, Date, Time or DateTime, in UTC. A Time lies on 1 January 1970.
func (v Value) Time() (time.Time, bool) {
	if n := v.node(); n.kind >= Instant && n.kind <= DateTime {
		return time.Unix(n.num, int64(n.aux)).UTC(), true
	}
	return time.Time{}, false
}

func (v Value) children() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for at, end := v.at+1, v.node().end; at < end; at = v.tape.nodes[at].end {
			if !yield(Value{v.tape, at}) {
				return
			}
		}
	}
}

// Len counts the elements of a List, the entries of a Map or the fields of a Record.
func (v Value) Len() int {
	n := 0
	for range v.children() {
		n++
	}
	if v.Kind() == Map {
		return n / 2
	}
	return n
}

// Elems yields the elements of a List, or the field values of a Record.
func (v Value) Elems() iter.Seq[Value] {
	if v.Kind() == Map {
		v = Value{}
	}
	return v.children()
}

// Entries yields the keys and values of a Map.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, elem Value) bool) {
		if v.Kind() != Map {
			return
		}
		for at, end := v.at+1, v.node().end; at < end; {
			elem := v.tape.nodes[at].end
			if !yield(Value{v.tape, at}, Value{v.tape, elem}) {
				return
			}
			at = v.tape.nodes[elem].end
		}
	}
}

// Fields yields the names and values of a Record.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		n, i := v.node(), 0
		if n.kind != Record {
			return
		}
		for child := range v.children() {
			if !yield(n.shape.Fields[i].Name, child) {
				return
			}
			i++
		}
	}
}

// Field looks up a field of a Record, or a string key of a Map.
func (v Value) Field(name string) Value {
	switch n := v.node(); n.kind {
	case Record:
		for i := range n.shape.Fields {
			if n.shape.Fields[i].Name == name {
				return v.child(i)
			}
		}
	case Map:
		for at, nodes := v.at+1, v.tape.nodes; at < n.end; at = nodes[nodes[at].end].end {
			if key := &nodes[at]; key.spells(name) {
				return Value{v.tape, key.end}
			}
		}
	}
	return Value{}
}

func (n *node) spells(name string) bool {
	return string(n.data) == name && (n.kind == String || n.kind == Decimal)
}

func (v Value) child(i int) Value {
	for child := range v.children() {
		if i--; i < 0 {
			return child
		}
	}
	return Value{}
}

// SameJSON reports whether two values have the same JSON. It seldom has to write that.
func (v Value) SameJSON(other Value) bool {
	a, b := v.node(), other.node()
	switch {
	case a.kind != b.kind || a.shape != b.shape:
	case a.kind == Null || a.kind == Bool || a.kind == Int:
		return a.num == b.num
	case a.kind == String:
		return string(a.data) == string(b.data)
	case a.kind == List || a.kind == Record:
		at := other.at + 1
		for child := range v.children() {
			if at == b.end || !child.SameJSON(Value{other.tape, at}) {
				return false
			}
			at = other.tape.nodes[at].end
		}
		return at == b.end
	case a.kind != Map && a.num == b.num && a.aux == b.aux && string(a.data) == string(b.data):
		return true
	}
	return v.String() == other.String()
}

// AppendJSON appends v as JSON.
func (v Value) AppendJSON(dst []byte) []byte {
	if v.tape == nil {
		return append(dst, "null"...)
	}
	// Writing reads the nodes and adds none, so the value's own tape can do it.
	v.tape.StartJSON(dst)
	v.tape.Copy(v)
	return v.tape.FinishJSON()
}

// AppendPlain appends v as its JSON would read without the quotes and escapes of a string:
// the text of a String, the digits of a Decimal, an ISO date, base64. Containers stay JSON.
func (v Value) AppendPlain(dst []byte) []byte {
	switch n := v.node(); n.kind {
	case String, Bytes, Decimal, Instant, Date, Time, DateTime:
		return appendPlain(dst, n, nil)
	case Float:
		if f, _ := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return append(dst, nonFiniteName(f)...)
		}
	}
	return v.AppendJSON(dst)
}

// MarshalJSON implements [encoding/json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// String returns v as JSON.
func (v Value) String() string { return string(v.AppendJSON(nil)) }
