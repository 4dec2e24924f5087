package protobuf

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

var unmarshal = proto.UnmarshalOptions{
	AllowPartial:   true,
	Resolver:       new(protoregistry.Types), // Extensions stay among the unknown fields.
	RecursionLimit: 100,                      // as in Java
}

func (m *message) Shape() *value.Shape { return m.shape }

func (m *message) Decode(data []byte, t *value.Tape) bool {
	parsed := dynamicpb.NewMessage(m.desc)
	if !parse(data, parsed) {
		return false
	}
	if t != nil {
		m.show(parsed, t)
	}
	return true
}

func parse(data []byte, into proto.Message) (ok bool) {
	// The library panics on a map entry whose key comes twice, the second time with a wrong wire type.
	defer func() { ok = recover() == nil && ok }()
	return unmarshal.Unmarshal(data, into) == nil
}

func (m *message) show(parsed protoreflect.Message, t *value.Tape) {
	unknown := parsed.GetUnknown()
	if len(unknown) == 0 {
		t.Begin(m.shape)
	} else {
		t.Begin(m.withUnknown)
	}
	for i, child := range m.children {
		field, shape := m.desc.Fields().Get(i), m.shape.Fields[i].Shape
		switch {
		case field.IsMap():
			showMap(field, shape, child, parsed.Get(field).Map(), t)
		case field.IsList():
			list := parsed.Get(field).List()
			t.Begin(shape)
			for j := range list.Len() {
				showElement(field, child, list.Get(j), t)
			}
			t.End()
		case field.HasPresence() && !parsed.Has(field):
			t.Null()
		default:
			showElement(field, child, parsed.Get(field), t)
		}
	}
	if len(unknown) > 0 {
		t.Bytes(unknown)
	}
	t.End()
}

// showMap sorts the entries, whose stored order is lost, so that equal maps look the same.
func showMap(field protoreflect.FieldDescriptor, shape *value.Shape, child *message, entries protoreflect.Map, t *value.Tape) {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, compareKeys)
	t.Begin(shape)
	for _, key := range keys {
		showElement(field.MapKey(), nil, key.Value(), t)
		showElement(field.MapValue(), child, entries.Get(key), t)
	}
	t.End()
}

func compareKeys(a, b protoreflect.MapKey) int {
	switch a.Interface().(type) {
	case int32, int64:
		return cmp.Compare(a.Int(), b.Int())
	case uint32, uint64:
		return cmp.Compare(a.Uint(), b.Uint())
	}
	return cmp.Compare(a.String(), b.String())
}

func showElement(field protoreflect.FieldDescriptor, child *message, v protoreflect.Value, t *value.Tape) {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		child.show(v.Message(), t)
	case protoreflect.BoolKind:
		t.Bool(v.Bool())
	case protoreflect.StringKind:
		t.String(v.String())
	case protoreflect.BytesKind:
		t.Bytes(v.Bytes())
	case protoreflect.FloatKind:
		t.Float(v.Float(), 32)
	case protoreflect.DoubleKind:
		t.Float(v.Float(), 64)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if n := v.Uint(); n <= math.MaxInt64 {
			t.Int(int64(n))
		} else {
			t.Decimal(binary.BigEndian.AppendUint64([]byte{0}, n), 0)
		}
	case protoreflect.EnumKind:
		if constant := field.Enum().Values().ByNumber(v.Enum()); constant != nil {
			t.String(string(constant.Name()))
		} else {
			t.String(strconv.Itoa(int(v.Enum())))
		}
	default:
		t.Int(v.Int())
	}
}
