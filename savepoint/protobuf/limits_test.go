package protobuf_test

import (
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

func TestMessagePastTheNestingLimitIsNotDecoded(t *testing.T) {
	const parentField = 4
	order := parseShop(t, `java_multiple_files: true`).Message("shop.Order")
	for levels, want := range map[int]bool{100: true, 101: false} {
		var data []byte
		for range levels - 1 {
			data = protowire.AppendBytes(protowire.AppendTag(nil, parentField, protowire.BytesType), data)
		}
		if got := order.Decode(data, new(value.Tape)); got != want {
			t.Errorf("%d levels: decoded is %t", levels, got)
		}
	}
}
