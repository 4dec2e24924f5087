package protobuf_test

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/stateinspect/stateinspect/savepoint/protobuf"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

const shop = `file {
	name: "shop/order_v2x.proto" package: "shop" syntax: "proto3"
	options { %s }
	enum_type { name: "Status" value { name: "NEW" number: 0 } value { name: "PAID" number: 1 } }
	message_type {
		name: "Order"
		field { name: "cents" number: 1 label: LABEL_OPTIONAL type: TYPE_SINT64 }
		field { name: "status" number: 2 label: LABEL_OPTIONAL type: TYPE_ENUM type_name: ".shop.Status" }
		field { name: "counts" number: 3 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Order.CountsEntry" }
		field { name: "parent" number: 4 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".shop.Order" }
		nested_type { name: "Line" }
		nested_type {
			name: "CountsEntry" options { map_entry: true }
			field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 }
			field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_UINT32 }
		}
	}
}`

// descriptorSet gives what protoc would write for a set in text form.
func descriptorSet(text string) []byte {
	var set descriptorpb.FileDescriptorSet
	if err := prototext.Unmarshal([]byte(text), &set); err != nil {
		log.Fatal(err)
	}
	data, err := proto.Marshal(&set)
	if err != nil {
		log.Fatal(err)
	}
	return data
}

func parseShop(t testing.TB, options string) *protobuf.Descriptors {
	t.Helper()
	descriptors, err := protobuf.Parse(descriptorSet(fmt.Sprintf(shop, options)))
	if err != nil {
		t.Fatal(err)
	}
	return descriptors
}

// Pass the result to savepoint.Open, as Options.Messages.
func ExampleParse() {
	descriptors, err := protobuf.Parse(descriptorSet(fmt.Sprintf(shop, `java_package: "com.shop" java_multiple_files: true`)))
	if err != nil {
		log.Fatal(err)
	}
	var tape value.Tape
	descriptors.Message("com.shop.Order").Decode([]byte{8, 5, 16, 1}, &tape)
	fmt.Println(tape.Value(value.Mark{}))
	// Output: {"cents":-3,"status":"PAID","counts":[],"parent":null}
}

func TestMessagesAreFoundByTheirJavaClass(t *testing.T) {
	for _, c := range []struct{ options, class, want string }{
		{``, "shop.OrderV2X$Order", "shop.Order"},
		{``, "shop.OrderV2XOuterClass$Order$Line", "shop.Order.Line"},
		{``, "shop.Order", ""},
		{`java_package: "com.shop" java_outer_classname: "Protos"`, "com.shop.Protos$Order", "shop.Order"},
		{`java_package: "com.shop" java_outer_classname: "Protos"`, "com.shop.Other$Order", ""},
		{`java_multiple_files: true`, "shop.Order$Line", "shop.Order.Line"},
	} {
		got := ""
		if message := parseShop(t, c.options).Message(c.class); message != nil {
			got = message.Shape().Name
		}
		if got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.class, c.options, got, c.want)
		}
	}
}

func TestDecodeKeepsWhatTheSchemaLacks(t *testing.T) {
	order := parseShop(t, "").Message("shop.OrderV2X$Order")
	var tape value.Tape
	order.Decode([]byte{16, 9, 26, 4, 8, 10, 16, 1, 26, 4, 8, 2, 16, 3, 34, 2, 40, 1}, &tape)
	const want = `{"cents":0,"status":"9","counts":[{"key":2,"value":3},{"key":10,"value":1}],` +
		`"parent":{"cents":0,"status":"NEW","counts":[],"parent":null,"$unknown":"KAE="}}`
	if got := tape.Value(value.Mark{}).String(); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	if order.Decode([]byte{34, 9, 1}, nil) {
		t.Error("accepted a message that is cut short")
	}
	if order.Decode([]byte{26, 7, 8, 1, 13, 0, 0, 0, 0}, nil) {
		t.Error("accepted a map entry whose second key is a fixed32")
	}
}

func TestParseSaysHowToMakeADescriptorSet(t *testing.T) {
	for _, data := range [][]byte{
		nil,
		[]byte("syntax = \"proto3\";\nmessage Order {}\n"),
		descriptorSet(`file { name: "a.proto" dependency: "left-out.proto" }`),
	} {
		if _, err := protobuf.Parse(data); err == nil || !strings.Contains(err.Error(), "--include_imports") {
			t.Errorf("%q: got %v", data, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(descriptorSet(fmt.Sprintf(shop, "")), []byte{8, 5, 26, 2, 8, 1, 34, 2, 40, 1})
	f.Fuzz(func(t *testing.T, set, data []byte) {
		descriptors, err := protobuf.Parse(set)
		if err != nil {
			return
		}
		var tape value.Tape
		if order := descriptors.Message("shop.OrderV2X$Order"); order != nil && order.Decode(data, &tape) {
			if text := tape.Value(value.Mark{}).AppendJSON(nil); !json.Valid(text) {
				t.Errorf("not JSON: %s", text)
			}
		}
	})
}
