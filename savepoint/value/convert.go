package value

import (
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The To methods read a value as the kind that an encoder needs. They accept that kind and its
// JSON form, so decoded values, parsed JSON and a script's results are all checked the same way.

// TypeError says that a value does not fit the type it is to be stored as.
type TypeError struct {
	Path    string // such as ".items[2].cents"; empty for the value itself
	Problem string
}

func (e *TypeError) Error() string {
	if e.Path == "" {
		return e.Problem
	}
	return "field " + strings.TrimPrefix(e.Path, ".") + ": " + e.Problem
}

// Within puts step, such as ".name" or "[2]", in front of the path of a [TypeError].
func Within(step string, err error) error {
	if inner, ok := errors.AsType[*TypeError](err); ok {
		return &TypeError{Path: step + inner.Path, Problem: inner.Problem}
	}
	return err
}

// Mismatch returns the error for a v that is not what is wanted, such as "a string".
func (v Value) Mismatch(wanted string) error {
	const longest = 60
	found := []rune(v.String())
	switch {
	case v.Kind() == Missing:
		found = []rune("nothing")
	case v.Kind() == Float && !strings.ContainsAny(string(found), `.e"`):
		found = append(found, '.', '0')
	case len(found) > longest:
		found = append(found[:longest], '…')
	}
	return &TypeError{Problem: "expected " + wanted + ", found " + string(found)}
}

// ToBool reads a boolean.
func (v Value) ToBool() (bool, error) {
	if b, ok := v.Bool(); ok {
		return b, nil
	}
	return false, v.Mismatch("true or false")
}

// ToInt reads an integer that fits in so many bits.
func (v Value) ToInt(bits int) (int64, error) {
	n, ok := v.Int()
	if v.Kind() == Float { // Data frames write 7196.0. From 2^53 on, such a number may have lost digits on the way.
		whole, fraction, _ := strings.Cut(string(v.node().data), ".")
		var err error
		n, err = strconv.ParseInt(whole, 10, 54)
		ok = err == nil && strings.Trim(fraction, "0") == ""
	}
	if ok && n<<(64-bits)>>(64-bits) == n {
		return n, nil
	}
	return 0, v.Mismatch(fmt.Sprintf("a %d-bit integer", bits))
}

// ToFloat reads a number, rounded to 32 or 64 bits.
func (v Value) ToFloat(bits int) (float64, error) {
	switch n := v.node(); {
	case n.kind == Float && bits == 64 && n.data != nil:
		if f, _ := v.Float(); !math.IsInf(f, 0) {
			return f, nil
		}
	case (n.kind == Int || n.kind == Float) && n.data != nil: // The digits round once; a float64 would round twice.
		if f, err := strconv.ParseFloat(string(n.data), bits); err == nil {
			return f, nil
		}
	case n.kind == Int:
		return float64(n.num), nil
	case n.kind == Float:
		if f, _ := v.Float(); bits == 64 || math.IsInf(f, 0) || !math.IsInf(float64(float32(f)), 0) {
			return f, nil
		}
	case n.kind == String:
		for _, f := range [...]float64{math.Float64frombits(javaNaN), math.Inf(1), math.Inf(-1)} {
			if string(n.data) == nonFiniteName(f) {
				return f, nil
			}
		}
	}
	return 0, v.Mismatch(fmt.Sprintf("a %d-bit floating-point number", bits))
}

const javaNaN = 0x7ff8000000000000

// ToText reads a string.
func (v Value) ToText() ([]byte, error) {
	if n := v.node(); n.kind == String {
		return n.data, nil
	}
	return nil, v.Mismatch("a string")
}

// ToBytes reads bytes, or their base64.
func (v Value) ToBytes() ([]byte, error) {
	switch n := v.node(); n.kind {
	case Bytes:
		return n.data, nil
	case String:
		if data, err := base64.StdEncoding.AppendDecode(nil, n.data); err == nil {
			return data, nil
		}
	}
	return nil, v.Mismatch("bytes in base64")
}

// ToOpaque returns the bytes of an opaque value, or of its JSON form.
func (v Value) ToOpaque() ([]byte, bool) {
	if v.Kind() == Opaque {
		return v.Bytes()
	}
	if v.Kind() != Map || v.Field("$opaque").Kind() != String || v.Len() != 2 {
		return nil, false
	}
	data, err := v.Field("base64").ToBytes()
	return data, err == nil
}

// ToDecimal reads an exact number as unscaled × 10^-scale.
func (v Value) ToDecimal() (unscaled *big.Int, scale int32, err error) {
	switch n := v.node(); n.kind {
	case Int:
		return big.NewInt(n.num), 0, nil
	case Decimal, String, Float:
		text := n.data
		if text == nil {
			text = v.AppendPlain(nil)
		}
		if unscaled, scale, ok := parseDecimal(string(text)); ok {
			return unscaled, scale, nil
		}
	}
	return nil, 0, v.Mismatch("a decimal number")
}

// ToTime reads an Instant, Date, Time or DateTime, or its ISO 8601 text; see [Value.Time].
func (v Value) ToTime(kind Kind) (time.Time, error) {
	switch n := v.node(); n.kind {
	case kind:
		at, _ := v.Time()
		return at, nil
	case String:
		if at, ok := parseTemporal(kind, string(n.data)); ok {
			return at, nil
		}
	}
	const example = 1_700_000_040
	return time.Time{}, v.Mismatch(fmt.Sprintf("a value like %q", appendTemporal(nil, kind, example, 0)))
}

// ToEntries reads a Map, or a list of {"key":…,"value":…}.
func (v Value) ToEntries() (iter.Seq2[Value, Value], error) {
	const wanted = `an object, or an array of {"key":…,"value":…}`
	if v.Kind() == Map {
		return v.Entries(), nil
	}
	if v.Kind() != List {
		return nil, v.Mismatch(wanted)
	}
	for pair := range v.Elems() {
		if pair.Len() != 2 || pair.Field("key").Kind() == Missing || pair.Field("value").Kind() == Missing {
			return nil, v.Mismatch(wanted)
		}
	}
	return func(yield func(key, elem Value) bool) {
		for pair := range v.Elems() {
			if !yield(pair.Field("key"), pair.Field("value")) {
				return
			}
		}
	}, nil
}

// ToFields appends to dst the value of each field of record, in the record's order. A field
// that is missing, or that the record lacks, is an error. A List gives the fields by position.
func (v Value) ToFields(dst []Value, record *Shape) ([]Value, error) {
	dst = slices.Grow(dst, len(record.Fields))
	if v.Kind() == List && v.Len() == len(record.Fields) || v.Kind() == Record && v.Shape() == record {
		for child := range v.children() {
			dst = append(dst, child)
		}
		return dst, nil
	}
	if v.Kind() != Record && v.Kind() != Map {
		return nil, v.Mismatch("an object for " + record.String())
	}
	if ordered, ok := v.fieldsInOrder(dst, record); ok {
		return ordered, nil
	}
	for _, field := range record.Fields {
		child := v.Field(field.Name)
		if child.Kind() == Missing {
			return nil, &TypeError{Path: "." + field.Name, Problem: "is missing"}
		}
		dst = append(dst, child)
	}
	if v.Len() != len(record.Fields) {
		return nil, v.strangerTo(record)
	}
	return dst, nil
}

// fieldsInOrder spares the search for each name in an object that is as dump wrote it.
func (v Value) fieldsInOrder(dst []Value, record *Shape) (_ []Value, ok bool) {
	left := record.Fields
	for key, child := range v.Entries() {
		if len(left) == 0 || !key.node().spells(left[0].Name) {
			return nil, false
		}
		dst, left = append(dst, child), left[1:]
	}
	return dst, v.Kind() == Map && len(left) == 0
}

func (v Value) strangerTo(record *Shape) error {
	var names []string
	for name := range v.Fields() {
		names = append(names, name)
	}
	for key := range v.Entries() {
		names = append(names, string(key.AppendPlain(nil)))
	}
	for _, name := range names {
		if !slices.ContainsFunc(record.Fields, func(f Field) bool { return f.Name == name }) {
			return &TypeError{Path: "." + name, Problem: "is not a field of " + record.String()}
		}
	}
	return &TypeError{Problem: "a field is given twice"}
}
