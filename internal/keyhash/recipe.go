package keyhash

import (
	"math"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/murmur"
	"github.com/stateinspect/stateinspect/internal/repartition"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// recipe is one of the usual ways to write hashCode.
type recipe struct {
	name string
	formula
}

// formula starts with seed and takes in each field: times factor plus its hash or, if factor is 0, as Scala's MurmurHash3 does.
type formula struct {
	seed, factor, null int32
	booleans           [2]int32 // for false and true
	text               textHash
	enumByOrdinal      bool
	mixesClassName     bool
}

type textHash uint8

const (
	javaText     textHash = iota
	utf8FromZero          // Avro's Utf8
	utf8FromOne
)

var javaBooleans = [2]int32{1237, 1231}

const scalaSeed = -0x35014542 // CAFEBABE

var classRecipes = []recipe{
	{"Objects.hash", formula{seed: 1, factor: 31, booleans: javaBooleans}},
	{"Objects.hash", formula{seed: 1, factor: 31, booleans: [2]int32{0, 1}}},
	{"a chain of 31s, as of a record", formula{factor: 31, booleans: javaBooleans}},
	{"a chain of 31s, as of a record", formula{factor: 31, booleans: [2]int32{0, 1}}},
	{"a chain of 31s from 17", formula{seed: 17, factor: 31, booleans: javaBooleans}},
	{"a chain of 31s from 17", formula{seed: 17, factor: 31, booleans: [2]int32{0, 1}}},
	{"HashCodeBuilder", formula{seed: 17, factor: 37, booleans: [2]int32{1, 0}}},
	{"Lombok", formula{seed: 1, factor: 59, null: 43, booleans: [2]int32{97, 79}}},
	{"Lombok", formula{seed: 1, factor: 59, null: 43, booleans: javaBooleans}},
	{"a Scala 2.12 case class", formula{seed: scalaSeed, booleans: javaBooleans}},
	{"a Scala 2.13 case class", formula{seed: scalaSeed, booleans: javaBooleans, mixesClassName: true}},
}

var avroRecipes = []recipe{
	{"an Avro record", formula{seed: 1, factor: 31, booleans: javaBooleans, text: utf8FromZero, enumByOrdinal: true}},
	{"an Avro record", formula{seed: 1, factor: 31, booleans: javaBooleans, text: utf8FromOne, enumByOrdinal: true}},
}

var tupleFormula = formula{factor: 31, booleans: javaBooleans}

// recipesFor leaves out the recipes that differ from another only for types that the key does not have.
func recipesFor(shape *value.Shape) []recipe {
	has := func(match func(*value.Shape) bool) bool { return shape.Contains(match) }
	all := classRecipes
	switch {
	case has(func(s *value.Shape) bool { return s.Schema != "" }):
		all = avroRecipes
	case has(func(s *value.Shape) bool { return s.Symbols != nil }): // An enum hashes by identity, so a key's class takes its name or ordinal.
		for _, r := range classRecipes {
			r.enumByOrdinal = true
			all = append(slices.Clip(all), r)
		}
	}
	var distinct []recipe
	for _, r := range all {
		if !has(func(s *value.Shape) bool { return s.Kind == value.Bool }) {
			r.booleans = javaBooleans
		}
		if !has(func(s *value.Shape) bool { return s.Kind == value.String && s.Symbols == nil }) {
			r.text = javaText
		}
		if !slices.ContainsFunc(distinct, func(other recipe) bool { return other.formula == r.formula }) {
			distinct = append(distinct, r)
		}
	}
	return distinct
}

// term is a key, or a field of one, reduced to the hashes that recipes take of it.
type term struct {
	kind   value.Kind // Opaque if no recipe could hash it
	isEnum bool
	java   int32
	// other is Scala's hash of a number, an enum's ordinal, or the hashes of a string's UTF-8.
	other  [2]int32
	fields []term
}

// reducer turns values of one shape into terms.
type reducer struct {
	shape  *value.Shape
	hasher serde.Hasher // of a scalar
	fields []reducer
	w      wire.Writer
	r      wire.Reader
}

func newReducer(shape *value.Shape) reducer {
	red := reducer{shape: shape}
	for _, field := range shape.Fields {
		red.fields = append(red.fields, newReducer(field.Shape))
	}
	if name := value.ShortName(shape.Name); shape.Symbols != nil {
		red.hasher, _ = serde.KeyType("string")
	} else if shape.Kind < value.List {
		red.hasher, _ = serde.KeyType(name) // Any other field is then tried only as one that hashCode leaves out.
	}
	return red
}

func (red *reducer) reduce(v value.Value, t *term) {
	t.kind = v.Kind()
	switch data, _ := v.Bytes(); {
	case t.kind == value.Null:
	case t.kind == value.Bytes:
		t.java = chainBytes(1, data)
	case t.kind == value.Record && v.Shape() == red.shape:
		t.fields = slices.Grow(t.fields[:0], len(red.fields))[:len(red.fields)]
		i := 0
		for field := range v.Elems() {
			red.fields[i].reduce(field, &t.fields[i])
			i++
		}
	case red.hasher != nil:
		red.scalar(v, t)
	default:
		t.kind = value.Opaque
	}
}

func (red *reducer) scalar(v value.Value, t *term) {
	if red.w.Reset(); red.hasher.Encode(&red.w, v) != nil {
		t.kind = value.Opaque
		return
	}
	red.r.Reset(red.w.Buf)
	t.java = red.hasher.HashCode(&red.r)
	t.other[0], t.isEnum = t.java, red.shape.Symbols != nil
	switch text, _ := v.Text(); {
	case t.isEnum:
		t.other[0] = int32(slices.Index(red.shape.Symbols, string(text)))
	case t.kind == value.String:
		t.other = [2]int32{chainBytes(0, text), chainBytes(1, text)}
	case t.kind == value.Int:
		n, _ := v.Int()
		t.other[0] = scalaLong(n)
	case t.kind == value.Float:
		t.other[0] = scalaDouble(v, t.java)
	}
}

func chainBytes(hash int32, data []byte) int32 {
	for _, b := range data {
		hash = 31*hash + int32(int8(b))
	}
	return hash
}

// In Scala, equal numbers of different types hash alike.
func scalaLong(n int64) int32 {
	if n == int64(int32(n)) {
		return int32(n)
	}
	return int32(n ^ n>>32)
}

func scalaDouble(v value.Value, java int32) int32 {
	switch f, _ := v.Float(); {
	case f == math.Trunc(f) && math.Abs(f) < 1<<63:
		return scalaLong(int64(f))
	case f == float64(float32(f)):
		return int32(math.Float32bits(float32(f)))
	}
	return java
}

// candidate is a formula over some of a record's fields, in some order.
type candidate struct {
	*formula
	shape  *value.Shape
	order  []int
	nested []*candidate // by field; nil unless it is a record
}

// hash reports false for a key that has a field which the candidate needs but cannot hash.
func (c *candidate) hash(t *term) (int32, bool) {
	if t.kind != value.Record {
		return 0, false
	}
	h := c.seed
	if c.mixesClassName {
		h = murmur.Mix(h, repartition.StringHash(value.ShortName(c.shape.Name)))
	}
	for _, i := range c.order {
		x, ok := c.field(&t.fields[i], c.nested[i])
		if !ok {
			return 0, false
		}
		if c.factor != 0 {
			h = h*c.factor + x
		} else {
			h = murmur.Mix(h, x)
		}
	}
	if c.factor == 0 {
		h = murmur.Finish(h, len(c.order))
	}
	return h, true
}

func (c *candidate) field(t *term, nested *candidate) (int32, bool) {
	switch {
	case t.kind == value.Null:
		return c.null, true
	case t.kind == value.Opaque:
		return 0, false
	case t.kind == value.Record:
		return nested.hash(t)
	case t.kind == value.Bool:
		return c.booleans[slices.Index(javaBooleans[:], t.java)], true
	case t.isEnum && c.enumByOrdinal, c.factor == 0 && (t.kind == value.Int || t.kind == value.Float):
		return t.other[0], true
	case t.kind == value.String && !t.isEnum && c.text != javaText:
		return t.other[c.text-utf8FromZero], true
	}
	return t.java, true
}

func (c *candidate) String() string {
	names := make([]string, len(c.order))
	for at, i := range c.order {
		if names[at] = c.shape.Fields[i].Name; c.nested[i] != nil {
			names[at] += c.nested[i].String()
		}
	}
	return "(" + strings.Join(names, ", ") + ")"
}
