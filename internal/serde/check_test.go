package serde

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// damaged returns stored and variants of it, with the spare capacity that the fast paths need.
func damaged(random *rand.Rand, stored []byte) (variants [][]byte) {
	for i := range 60 {
		data := append(make([]byte, 0, len(stored)+100), stored...)
		if i > 0 && len(data) > 0 {
			at := random.IntN(len(data))
			switch i % 4 {
			case 0:
				data = data[:at]
			case 1:
				data[at] ^= 1 << random.IntN(8)
			case 2:
				data[at] = byte(random.IntN(4))
			default:
				data = slices.Insert(data, at, bytes.Repeat([]byte{0x81}, 1+random.IntN(4))...)
			}
		}
		variants = append(variants, data)
	}
	return variants
}

// skipBothWays fails unless a stream, which has no fast path, gives the verdict that a slice does.
func skipBothWays(t *testing.T, typ Type, data []byte) *wire.Reader {
	t.Helper()
	whole, stream := wire.NewReader(data), new(wire.Reader)
	stream.ResetStream(iotest.OneByteReader(bytes.NewReader(data)), 0, int64(len(data)), nil)
	typ.Decode(whole, nil)
	if typ.Decode(stream, nil); whole.Failed() != stream.Failed() || !whole.Failed() && whole.Offset() != stream.Offset() {
		t.Fatalf("%x: a slice gives %d (%v), and a stream %d (%v)", data, whole.Offset(), whole.Err(), stream.Offset(), stream.Err())
	}
	return whole
}

func TestWhatAStrictTypeStepsOverDecodes(t *testing.T) {
	random, passed, refused := rand.New(rand.NewPCG(5, 6)), 0, 0
	for _, sample := range flinkSamples(t) {
		typ := sample.compile(t)
		checker := NewChecker(typ)
		for _, stored := range sample.Values {
			for i, data := range damaged(random, stored.Bytes[:min(len(stored.Bytes), 2000)]) {
				skipBothWays(t, typ, data)
				r := skipBothWays(t, checker.Strict, data)
				err := DecodeWhole(new(wire.Reader), typ, data, new(value.Tape))
				switch sound := r.Done() || checker.Passes(new(wire.Reader), data) || checker.Fits(data); {
				case sound && err != nil:
					t.Fatalf("%s: %x passes, but does not decode: %v", sample.Name, data, err)
				case sound:
					passed++
				case i == 0 && checker.Complete && err == nil && !r.FailedWith(ErrOpaque):
					t.Fatalf("%s: Flink's own %x is refused: %v", sample.Name, data, r.Err())
				default:
					refused++
				}
			}
		}
	}
	if passed < 1000 || refused < 1000 {
		t.Errorf("only %d values passed, and %d were refused", passed, refused)
	}
}

func TestFieldsAreSkippedAsTheyAreDecoded(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	kinds := []struct {
		typ    Type
		values []string
	}{
		{newLong(), []string{"-1", "7"}}, {newInt(), []string{"-1", "0"}}, {newBoolean(), []string{"true", "false"}},
		{newEnum("E", []string{"A", "B"}), []string{`"A"`, `"B"`}},
		{newString(), []string{`""`, `"short"`, `"größer"`, `"ニホン"`, `"exactly thirty-two characters..."`, `"just one more than thirty-two ..."`}},
	}
	for range 300 {
		var fields []Type
		var w wire.Writer
		flagged := random.IntN(2) == 0
		for range 1 + random.IntN(20) {
			kind := kinds[random.IntN(len(kinds))]
			fields = append(fields, kind.typ)
			if null := random.IntN(10) == 0; flagged {
				if w.Bool(null); null {
					continue
				}
			}
			_, data, err := EncodeText(kind.typ, kind.values[random.IntN(len(kind.values))], new(value.Tape))
			if w.Bytes(data); err != nil {
				t.Fatal(err)
			}
		}
		var typ Type = newRecord("R", numbered(fields)...)
		if flagged {
			typ, w.Buf = &pojo{record: record{described: described{typ.Shape(), Variable}, skipper: newFieldSkipper(fields, true)}, bare: fields}, slices.Insert(w.Buf, 0, pojoExactClass)
		}
		strict := NewChecker(typ).Strict
		for i, data := range damaged(random, w.Buf) {
			skipped, sound := skipBothWays(t, typ, data).Done(), skipBothWays(t, strict, data).Done()
			if err := DecodeWhole(new(wire.Reader), typ, data, new(value.Tape)); sound && (err != nil || !skipped) || i == 0 && !sound {
				t.Fatalf("%s %x: skipped %t, sound %t, and decoding gives %v", typ.Shape(), data, skipped, sound, err)
			}
		}
	}
}

func TestAnOverlongUnitIsSeenWhereverItLies(t *testing.T) {
	const units = 100
	typ := newString()
	for at := range units {
		for unit, sound := range map[string]bool{"\xbd\xb6\x03": true, "\xbd\xb6\x80\x03": false} {
			data := slices.Concat([]byte{units + 1}, bytes.Repeat([]byte("a"), at), []byte(unit), bytes.Repeat([]byte("\x81\x01"), units-1-at))
			decodes := DecodeWhole(new(wire.Reader), typ, data, new(value.Tape)) == nil
			if !skipBothWays(t, typ, data).Done() || skipBothWays(t, NewChecker(typ).Strict, data).Done() != sound || decodes != sound {
				t.Fatalf("%x as unit %d is misjudged", unit, at)
			}
		}
	}
}
