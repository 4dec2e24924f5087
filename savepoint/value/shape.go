// Package value holds what stored data means, whichever serializer stored it.
//
// A [Shape] describes a type and a [Value] is one decoded instance of it. Decoders write
// to a [Tape], which either keeps values for inspection or turns them straight into JSON.
package value

import (
	"fmt"
	"iter"
	"strings"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// Kind is the logical kind of a [Shape] or a [Value].
type Kind uint8

// The kinds. A value of any shape may be Null or Opaque.
const (
	Missing  Kind = iota // the zero Value: a field that is not there
	Null                 // a stored null
	Bool                 // true or false
	Int                  // a signed integer of up to 64 bits
	Float                // a 32- or 64-bit floating-point number
	String               // text, a char or an enum constant
	Bytes                // a byte array
	Decimal              // an exact number of any size
	Instant              // a point in time
	Date                 // a date without a zone
	Time                 // a time of day without a zone
	DateTime             // a date and time without a zone
	List                 // an array, list or set
	Map                  // pairs of key and value
	Record               // named fields
	Opaque               // bytes that no decoder understands
	Union                // shapes only: one of Variants, or anything at all if there are none
)

var kindNames = [...]string{"missing", "null", "bool", "int", "float", "string", "bytes", "decimal",
	"instant", "date", "time", "datetime", "list", "map", "record", "opaque", "union"}

func (k Kind) String() string { return kindNames[k] }

// MarshalText gives the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Shape describes a stored type. Shapes are shared, so never change one. They are finite
// trees: where a type contains itself, the inner use is a Union without variants.
type Shape struct {
	Kind Kind `json:"kind"`
	// Name is the type as its users know it: "Long", "List", "com.shop.Cart", "VARCHAR(20)".
	Name string `json:"name"`
	// Serializer is the class of the serializer snapshot that describes this type, if one does.
	Serializer string `json:"serializer,omitempty"`
	// Wrappers are the snapshot classes, innermost first, that add framing but no meaning.
	Wrappers []string `json:"wrappers,omitempty"`

	Bits      int      `json:"bits,omitempty"`      // Int and Float; 16 on a String that is one char
	Precision int      `json:"precision,omitempty"` // Decimal; 0 if each value has its own scale
	Scale     int      `json:"scale,omitempty"`     // Decimal with a Precision
	Symbols   []string `json:"symbols,omitempty"`   // the constants of an enum
	Schema    string   `json:"schema,omitempty"`    // the type's own schema text, as Avro has

	Fields []Field `json:"fields,omitempty"` // Record; build it with RecordOf
	Key    *Shape  `json:"key,omitempty"`    // Map
	Elem   *Shape  `json:"elem,omitempty"`   // List elements and Map values
	// Variants are the choices of a Union. On a Record they are the other records that a value
	// may be: a POJO's subclasses, the sides of an Either, a row that carries "$kind".
	Variants []*Shape `json:"variants,omitempty"`
}

// Field is one field of a record.
type Field struct {
	Name  string `json:"name"`
	Shape *Shape `json:"shape"`

	jsonPrefix []byte // what precedes the field's value in JSON, with capacity for a short block
}

// RecordOf builds the shape of a record.
func RecordOf(name string, fields ...Field) *Shape {
	shape := &Shape{Kind: Record, Name: name, Fields: make([]Field, len(fields))}
	for i, field := range fields {
		prefix := make([]byte, 0, wire.ShortText)
		if i > 0 {
			prefix = append(prefix, ',')
		}
		field.jsonPrefix = append(AppendQuoted(prefix, []byte(field.Name)), ':')
		shape.Fields[i] = field
	}
	return shape
}

// ListOf builds the shape of an array, list or set.
func ListOf(name string, elem *Shape) *Shape { return &Shape{Kind: List, Name: name, Elem: elem} }

// MapOf builds the shape of a map.
func MapOf(name string, key, elem *Shape) *Shape {
	return &Shape{Kind: Map, Name: name, Key: key, Elem: elem}
}

// Children yields the shapes directly inside s, each with the step that leads to it in a path:
// ".name" for a field, "[]" for an element, "{key}" for a map's key, "<Name>" for a variant.
func (s *Shape) Children() iter.Seq2[string, *Shape] {
	return func(yield func(string, *Shape) bool) {
		for _, field := range s.Fields {
			if !yield("."+field.Name, field.Shape) {
				return
			}
		}
		if s.Key != nil && !yield("{key}", s.Key) || s.Elem != nil && !yield("[]", s.Elem) {
			return
		}
		for _, variant := range s.Variants {
			if !yield("<"+variant.Name+">", variant) {
				return
			}
		}
	}
}

// Contains reports whether s, or any shape inside it, satisfies match.
func (s *Shape) Contains(match func(*Shape) bool) bool {
	return s.contains(match, map[*Shape]bool{})
}

// Variants share their fields, so a walk that forgets where it has been takes exponential time.
func (s *Shape) contains(match func(*Shape) bool, seen map[*Shape]bool) bool {
	if seen[s] {
		return false
	}
	seen[s] = true
	if match(s) {
		return true
	}
	for _, child := range s.Children() {
		if child.contains(match, seen) {
			return true
		}
	}
	return false
}

// String gives a short description on one line, such as "Map<String, List<Cart>>".
func (s *Shape) String() string {
	name := ShortName(s.Name)
	switch {
	case s.Kind == Opaque:
		return "opaque(" + name + ")"
	case strings.ContainsAny(name, "<["):
		return name
	case s.Kind == List:
		return fmt.Sprintf("%s<%s>", name, s.Elem)
	case s.Kind == Map:
		return fmt.Sprintf("%s<%s, %s>", name, s.Key, s.Elem)
	case s.Kind == Record && len(s.Fields) > 0 && s.Fields[0].Name == "f0":
		parts := make([]string, len(s.Fields))
		for i, field := range s.Fields {
			parts[i] = field.Shape.String()
		}
		return name + "<" + strings.Join(parts, ", ") + ">"
	}
	return name
}

// ShortName drops the package and enclosing classes from a Java class name.
func ShortName(class string) string {
	if strings.ContainsAny(class, "<( ") {
		return class
	}
	return class[strings.LastIndexAny(strings.TrimRight(class, "$0123456789"), ".$")+1:]
}
