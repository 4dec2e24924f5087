package value_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// both returns what write gives as JSON, after checking that a kept value gives the same.
func both(t *testing.T, write func(*value.Tape)) (string, value.Value) {
	t.Helper()
	var direct, kept value.Tape
	direct.StartJSON(nil)
	write(&direct)
	text := string(direct.FinishJSON())
	mark := kept.Mark()
	write(&kept)
	if v := kept.Value(mark); v.String() != text {
		t.Errorf("written directly %s, but kept %s", text, v)
	}
	return text, kept.Value(mark)
}

func TestJSON(t *testing.T) {
	text, number := &value.Shape{Kind: value.String}, &value.Shape{Kind: value.Int}
	for want, write := range map[string]func(*value.Tape){
		`0.1`:                         func(t *value.Tape) { t.Float(float64(float32(0.1)), 32) },
		`-0`:                          func(t *value.Tape) { t.Float(math.Copysign(0, -1), 64) },
		`2e+23`:                       func(t *value.Tape) { t.Float(2e23, 64) },
		`"-Infinity"`:                 func(t *value.Tape) { t.Float(math.Inf(-1), 64) },
		`"NaN"`:                       func(t *value.Tape) { t.Float(math.NaN(), 32) },
		`"1.50"`:                      func(t *value.Tape) { t.SmallDecimal(150, 2) },
		`"-0.005"`:                    func(t *value.Tape) { t.SmallDecimal(-5, 3) },
		`"1E+3"`:                      func(t *value.Tape) { t.SmallDecimal(1, -3) },
		`"-1.2E+3"`:                   func(t *value.Tape) { t.SmallDecimal(-12, -2) },
		`"1E-2147483647"`:             func(t *value.Tape) { t.SmallDecimal(1, math.MaxInt32) },
		`"1969-12-31T23:59:59.999Z"`:  func(t *value.Tape) { t.InstantMillis(-1) },
		`"+10000-01-01T00:00:00"`:     func(t *value.Tape) { t.DateTime(253402300800, 0) },
		`"-0001-12-31"`:               func(t *value.Tape) { t.Date(-719529) },
		`"00:01:00.00000012"`:         func(t *value.Tape) { t.Time(60, 120) },
		`"a\u001b[2J\u009b\u007f\"é"`: func(t *value.Tape) { t.String("a\x1b[2J\u009b\x7f\"é") },
		`"\ud800x\ufffd"`:             func(t *value.Tape) { t.String("\xed\xa0\x80x\xff") },
		`{"$opaque":"S(C)","base64":"AQ=="}`: func(t *value.Tape) {
			t.Opaque(&value.Shape{Name: "C", Serializer: "S"}, []byte{1})
		},
		`{"a":null,"$null":1}`: func(t *value.Tape) {
			t.Begin(value.MapOf("Map", text, number))
			t.String("a")
			t.Null()
			t.Null()
			t.Int(1)
			t.End()
		},
		`[{"key":1,"value":[]},{"key":2,"value":true}]`: func(t *value.Tape) {
			t.Begin(value.MapOf("Map", number, number))
			t.Int(1)
			t.Begin(value.MapOf("Map", number, number))
			t.End()
			t.Int(2)
			t.Bool(true)
			t.End()
		},
	} {
		if got, _ := both(t, write); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func parse(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := new(value.Tape).ParseJSON([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func TestIntegersPrintAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for power := int64(1); power < 1e18; power *= 10 {
		numbers = append(numbers, power-1, power, -power, 10*power)
	}
	for range 200_000 {
		numbers = append(numbers, int64(random.Uint64())>>random.IntN(64))
	}
	for _, n := range numbers {
		if got := string(value.AppendInt([]byte("x"), n)); got != "x"+strconv.FormatInt(n, 10) {
			t.Fatalf("%d prints as %s", n, got)
		}
	}
}

func TestDoublesPrintAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	var tape value.Tape
	for range 200_000 {
		f := float64(int64(random.Uint64())>>random.IntN(64)) / math.Pow10(random.IntN(7))
		if random.IntN(4) == 0 {
			f = math.Nextafter(f+1, 0)
		}
		tape.StartJSON(nil)
		tape.Float(f, 64)
		if got, want := string(tape.FinishJSON()), strconv.FormatFloat(f, 'f', -1, 64); got != want {
			t.Fatalf("%s prints as %s", want, got)
		}
	}
}

func TestShortTextIsEscapedAtEveryPlace(t *testing.T) {
	var tape value.Tape
	for _, special := range []byte{0, 0x1f, '"', '\\', 0x7f, 0x80, 0xff} {
		for length := range 40 {
			for at := range 40 { // It also lies behind the text, where it must not count.
				buffer := bytes.Repeat([]byte{'x'}, 80)
				buffer[at] = special
				tape.StartJSON(make([]byte, 0, 100))
				tape.Text(buffer[:length])
				if got, want := tape.FinishJSON(), value.AppendQuoted(nil, buffer[:length]); !bytes.Equal(got, want) {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
		}
	}
}

func TestDecimalsSurviveJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		raw := make([]byte, 1+random.IntN(20))
		for i := range raw {
			raw[i] = []byte{0, 0xff, 0x80, byte(random.Uint32())}[random.IntN(4)]
		}
		want, scale := new(big.Int).SetBytes(raw), int32(random.IntN(60)-15)
		if raw[0] >= 0x80 {
			want.Sub(want, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		text, _ := both(t, func(t *value.Tape) { t.Decimal(raw, scale) })
		got, gotScale, err := parse(t, text).ToDecimal()
		if err != nil || got.Cmp(want) != 0 || gotScale != scale {
			t.Fatalf("%s at scale %d prints as %s (%v)", want, scale, text, err)
		}
		if again, _ := both(t, func(t *value.Tape) { t.Decimal(value.TwosComplement(got), scale) }); again != text {
			t.Fatalf("%s comes back from its bytes as %s", text, again)
		}
	}
}

func TestInstantsSurviveJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 5000 {
		seconds, nanos := int64(random.Uint64())>>(10+random.IntN(54)), random.Int32N(1e9)
		text, _ := both(t, func(t *value.Tape) { t.Instant(seconds, nanos) })
		if at, err := parse(t, text).ToTime(value.Instant); err != nil || at.Unix() != seconds || at.Nanosecond() != int(nanos) {
			t.Fatalf("%d.%09d prints as %s, which reads as %v (%v)", seconds, nanos, text, at, err)
		}
	}
}

func TestTypeErrorsNameTheField(t *testing.T) {
	cart := value.RecordOf("Cart", value.Field{Name: "cents", Shape: &value.Shape{Kind: value.Int}})
	for text, want := range map[string]string{
		`{}`:                    "field cents: is missing",
		`{"cents":1,"cent":2}`:  "field cent: is not a field of Cart",
		`{"cents":1,"cents":2}`: "a field is given twice",
		`7`:                     "expected an object for Cart, found 7",
	} {
		if _, err := parse(t, text).ToFields(nil, cart); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	if _, err := parse(t, "128").ToInt(8); err == nil {
		t.Error("128 fits in a byte")
	}
}

func TestLargeValuesLeaveInPieces(t *testing.T) {
	long := strings.Repeat("é\n😀", value.DrainSize)
	write := func(t *value.Tape) {
		t.Begin(value.ArrayShape)
		t.String(long)
		t.Bytes([]byte(long))
		for i := range int64(value.DrainSize) {
			t.Int(i)
		}
		t.End()
	}
	want, _ := both(t, write)
	var tape value.Tape
	var got []byte
	tape.StartJSON(nil)
	tape.Drain(func(piece []byte) []byte {
		if got = append(got, piece...); len(piece) > 3*value.DrainSize {
			t.Errorf("a piece has %d bytes", len(piece))
		}
		return piece[:0]
	})
	write(&tape)
	if rest := tape.FinishJSON(); len(got) == 0 || string(got)+string(rest) != want {
		t.Error("the pieces do not add up to the value")
	}
}

func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0,2.5e3,"\ud83d\ude00\ud800"],"b":null}`, `[true,false]`, `01`, `[1,]`, `"\x"`, `1e999`, " 12345678901234567890 ",
		`999999999999999999`, `-99999999999999999`, `9223372036854775807`, `9223372036854775808`, `-9223372036854775808`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := new(value.Tape).ParseJSON(text)
		if valid := json.Valid(text) && utf8.Valid(text); valid != (err == nil) && len(text) < value.MaxDepth {
			t.Fatalf("%q: valid is %v, but we say %v", text, valid, err)
		}
		if err == nil && !json.Valid(v.AppendJSON(nil)) {
			t.Fatalf("%q comes back as %s", text, v)
		}
		want, notInt := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64)
		if n, ok := v.Int(); err == nil && (ok != (notInt == nil) || ok && n != want) {
			t.Fatalf("%q is read as %s", text, v)
		}
	})
}

func FuzzAppendQuoted(f *testing.F) {
	for _, special := range []string{"\u0085", "\"", "\x1b", "\x7f", "\\", "©"} {
		for lead := range 9 {
			f.Add("жж" + strings.Repeat("x", lead) + strings.Repeat("東é😀", 4) + special + strings.Repeat("ж ", 20))
		}
	}
	f.Add("plain text, long enough for whole words \x1b\u0085\"\\\x7f \xff")
	f.Fuzz(func(t *testing.T, text string) {
		quoted := value.AppendQuoted(nil, []byte(text))
		var back string
		if err := json.Unmarshal(quoted, &back); err != nil || utf8.ValidString(text) && back != text {
			t.Fatalf("%q is quoted as %s (%v)", text, quoted, err)
		}
		if !utf8.Valid(quoted) || strings.ContainsFunc(string(quoted), unicode.IsControl) {
			t.Fatalf("%q is not safe on a terminal", quoted)
		}
	})
}

func ExampleValue_Field() {
	cart, err := new(value.Tape).ParseJSON([]byte(`{"owner":{"name":"ada"},"cents":1250}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(cart.Field("cents").Int())
	fmt.Println(cart.Field("owner").Field("name"))
	fmt.Println(cart.Field("coupon").Field("code").Kind())
	// Output:
	// 1250 true
	// "ada"
	// missing
}

func TestOpaqueValueIsNotTheRecordThatItStandsFor(t *testing.T) {
	cart := value.RecordOf("Cart", value.Field{Name: "cents", Shape: &value.Shape{Kind: value.Int}})
	_, v := both(t, func(t *value.Tape) { t.Opaque(cart, []byte{4}) })
	if fields, err := v.ToFields(nil, cart); err == nil {
		t.Errorf("got %d fields", len(fields))
	}
}

func TestValuesAsOtherToolsWriteThem(t *testing.T) {
	for _, text := range []string{`"2023-11-14 22:14:00Z"`, `"2023-11-14T23:14:00+0100"`, `"2023-11-14T17:14:00.000-05:00"`} {
		if at, err := parse(t, text).ToTime(value.Instant); err != nil || at.Unix() != 1_700_000_040 {
			t.Errorf("%s reads as %v (%v)", text, at, err)
		}
	}
	for text, want := range map[string]string{
		`-7196.00`:           "-7196 <nil>",
		`7196.5`:             "0 expected a 64-bit integer, found 7196.5",
		`9007199254740992.0`: "0 expected a 64-bit integer, found 9007199254740992.0",
	} {
		if got := fmt.Sprintln(parse(t, text).ToInt(64)); got != want+"\n" {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestSameJSONAgreesWithTheText(t *testing.T) {
	pair := value.RecordOf("Pair", value.Field{Name: "a", Shape: value.AnyShape}, value.Field{Name: "b", Shape: value.AnyShape})
	var values []value.Value
	for _, text := range []string{
		`null`, `true`, `false`, `0`, `1`, `1.0`, `0.1`, `0.10`, `"1"`, `"AQ=="`, `[]`, `[1]`, `[1,1]`, `[[1],1]`, `[[1,1]]`, `{}`, `{"a":1,"b":1}`, `{"b":1,"a":1}`,
	} {
		values = append(values, parse(t, text))
	}
	for _, write := range []func(*value.Tape){
		func(t *value.Tape) { t.Float(float64(float32(0.1)), 32) },
		func(t *value.Tape) { t.Float(float64(float32(0.1)), 64) },
		func(t *value.Tape) { t.SmallDecimal(1, 0) },
		func(t *value.Tape) { t.Bytes([]byte{1}) },
		func(t *value.Tape) { t.Instant(1, 0) },
		func(t *value.Tape) { t.Instant(1, 1) },
		func(t *value.Tape) { t.Begin(pair); t.Int(1); t.Int(1); t.End() },
		func(t *value.Tape) { t.Begin(pair); t.Int(1); t.Float(1, 64); t.End() },
		func(t *value.Tape) { t.Begin(pair); t.Int(1); t.Null(); t.End() },
	} {
		_, v := both(t, write)
		values = append(values, v)
	}
	for _, a := range values {
		for _, b := range values {
			if same := a.SameJSON(b); same != (a.String() == b.String()) {
				t.Errorf("%s and %s: %v", a, b, same)
			}
		}
	}
}
