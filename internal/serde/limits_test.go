package serde

import (
	"bytes"
	"encoding/binary"
	"errors"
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
		for data, want := range map[string]bool{c.within: false, c.past: true} {
			got, err := decodeToJSON(newJavaSerialized(), []byte(data))
			if opaque := errors.Is(err, ErrOpaque) || bytes.HasPrefix(got, []byte(`{"$opaque"`)); opaque != want || !opaque && err != nil {
				t.Errorf("%s, %d bytes: got %.40s, %v", name, len(data), got, err)
			}
		}
	}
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
