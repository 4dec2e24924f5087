package serde

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/javaser"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func TestJavaValuesPastALimitAreOpaque(t *testing.T) {
	const (
		outermost  = "\xac\xed\x00\x05ur\x00\x02[L\x00\x00\x00\x00\x00\x00\x00\x01\x02\x00\x00xp"
		inner      = "uq\x00\x7e\x00\x00"
		firstArray = 0x7e0001
	)
	number := func(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
	nested := func(levels int) string { return outermost + strings.Repeat(number(1)+inner, levels-1) + number(0) }
	// Each array holds the next one twice.
	doubling := func(levels int) string {
		data := outermost + strings.Repeat(number(2)+inner, levels) + number(0)
		for level := levels; level > 0; level-- {
			data += "q" + number(firstArray+level)
		}
		return data
	}
	nulls := func(count int) string { return outermost + number(count) + strings.Repeat("p", count) }
	for name, c := range map[string]struct{ within, past string }{
		"nesting": {nested(value.MaxDepth), nested(value.MaxDepth + 1)},
		"growth":  {doubling(8), doubling(60)},
		"parts":   {nulls(1000), nulls(javaser.MaxItems + 1)},
	} {
		t.Run(name, func(t *testing.T) { expectOpaquePast(t, newJavaSerialized(), c.within, c.past) })
	}
}

func expectOpaquePast(t *testing.T, typ Type, within, past string) {
	t.Helper()
	for data, want := range map[string]bool{within: false, past: true} {
		got, err := decodeToJSON(typ, []byte(data))
		if opaque := errors.Is(err, ErrOpaque) || bytes.HasPrefix(got, []byte(`{"$opaque"`)); opaque != want || !opaque && err != nil {
			t.Errorf("%d bytes: got %.40s, %v", len(data), got, err)
		}
	}
}

func TestKryoValuesPastALimitAreOpaque(t *testing.T) {
	const (
		class     = "\x01\x00"
		outermost = class + "java.util.ArrayLis\xf4\x01"
		inner     = class + "\x01"
	)
	vectors := serializerVectors(t)
	typ := vectors[slices.IndexFunc(vectors, func(v *serializerVector) bool {
		return strings.HasPrefix(v.name, "1.20") && strings.HasSuffix(v.name, "/kryo-jdk")
	})].compile(t)
	nested := func(levels int) string { return outermost + strings.Repeat("\x01"+inner, levels-1) + "\x00" }
	doubling := func(levels byte) string {
		data := outermost + strings.Repeat("\x02"+inner, int(levels)) + "\x00"
		for level := levels; level > 0; level-- {
			data += class + string([]byte{kryoFirstID + level})
		}
		return data
	}
	expectOpaquePast(t, typ, nested(value.MaxDepth), nested(value.MaxDepth+1))
	expectOpaquePast(t, typ, doubling(8), doubling(60))
}

func TestVariantPastTheNestingLimitIsOpaque(t *testing.T) {
	for levels, want := range map[int]error{value.MaxDepth: nil, value.MaxDepth + 1: ErrOpaque} {
		data := []byte{variantNull}
		for range levels {
			const wideOffsets = 1 << 2
			data = append([]byte{variantArray | wideOffsets, 1, 0, 0, byte(len(data)), byte(len(data) >> 8)}, data...)
		}
		r := wire.NewReader(nil)
		if decodeVariant(r, new(value.Tape), nil, data); !errors.Is(r.Err(), want) {
			t.Errorf("%d levels: got %v, want %v", levels, r.Err(), want)
		}
	}
}
