package dialect

import (
	"encoding/base64"
	"strconv"

	"go.starlark.net/starlark"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Scalar returns a value as an expression sees it, which is as a row's JSON shows it: times and bytes
// are strings. Only a [Decimal], an [Opaque] and a float that is not finite keep their type.
// It returns nil for a list, a map or a record.
func Scalar(v value.Value) starlark.Value {
	switch v.Kind() {
	case value.List, value.Map, value.Record:
		return nil
	case value.Missing, value.Null:
		return starlark.None
	case value.Bool:
		b, _ := v.Bool()
		return starlark.Bool(b)
	case value.Int:
		n, _ := v.Int()
		return starlark.MakeInt64(n)
	case value.Float:
		return starlark.Float(PrintedFloat(v))
	case value.Decimal:
		return Decimal(v.AppendPlain(nil))
	case value.Opaque:
		data, _ := v.Bytes()
		return Opaque{shape: v.Shape(), data: data}
	}
	return starlark.String(v.AppendPlain(nil))
}

// PrintedFloat widens a 32-bit number by its digits, so that what prints as 0.1 equals 0.1.
func PrintedFloat(v value.Value) float64 {
	f, bits := v.Float()
	if bits == 32 {
		var digits [32]byte
		f, _ = strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], f, 'g', -1, 32)), 64)
	}
	return f
}

// PutScalar is the inverse of [Scalar]: it writes v in a form that the To methods of [value.Value]
// read. It writes nothing, and returns false, if v is no scalar.
func PutScalar(tape *value.Tape, v starlark.Value) bool {
	switch v := v.(type) {
	case starlark.NoneType:
		tape.Null()
	case starlark.Bool:
		tape.Bool(bool(v))
	case starlark.Int:
		if n, ok := v.Int64(); ok {
			tape.Int(n)
		} else {
			tape.Decimal(value.TwosComplement(v.BigInt()), 0)
		}
	case starlark.Float:
		tape.Float(float64(v), 64)
	case starlark.String:
		tape.String(string(v))
	case starlark.Bytes:
		tape.Bytes([]byte(v))
	case Decimal:
		unscaled, scale := v.parts()
		tape.Decimal(value.TwosComplement(unscaled), scale)
	case Opaque:
		tape.Opaque(v.shape, v.data)
	default:
		return false
	}
	return true
}

// Opaque is a value that only the job's classes can read. It borrows the bytes of its row. An operator
// or a builtin that is given one fails with [ErrOpaque], but type() tells it.
type Opaque struct {
	shape  *value.Shape
	data   []byte
	peeked *bool // set by the uses that cannot return an error
}

const opaqueField = "$opaque"

// IsOpaque reports whether x is an [Opaque].
func IsOpaque(x starlark.Value) bool {
	_, ok := x.(Opaque)
	return ok
}

func (o Opaque) peek() {
	if o.peeked != nil {
		*o.peeked = true
	}
}

// shown returns a field of the value's JSON form, or nil.
func (o Opaque) shown(name starlark.Value) starlark.Value {
	switch name, _ := starlark.AsString(name); name {
	case opaqueField:
		return starlark.String(o.shape.Name)
	case "base64":
		return starlark.String(base64.StdEncoding.EncodeToString(o.data))
	}
	return nil
}

func (o Opaque) String() string {
	o.peek()
	return o.shape.String()
}

// Type returns "opaque".
func (Opaque) Type() string { return "opaque" }

// Freeze does nothing.
func (Opaque) Freeze() {}

// Truth is true.
func (o Opaque) Truth() starlark.Bool {
	o.peek()
	return true
}

// Hash fails with [ErrOpaque].
func (o Opaque) Hash() (uint32, error) {
	o.peek()
	return 0, ErrOpaque
}

// Cmp fails with [ErrOpaque].
func (o Opaque) Cmp(starlark.Value, int) (int, error) {
	o.peek()
	return 0, ErrOpaque
}
