package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/export/internal/parquetfile"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// shred writes the elements of a list as a column "v", in row groups of 1000, and reads them back with parquet-go.
func shred(t *testing.T, shape *value.Shape, fill func(*value.Tape)) (rows []parquet.Row, inexact bool) {
	t.Helper()
	var tape value.Tape
	tape.Begin(value.ArrayShape)
	fill(&tape)
	tape.End()
	var s shredder
	var top *node
	begin := func() {
		table, root := parquetfile.NewTable()
		s.table = table
		top = s.newNode(root, "v", shape, 0)
	}
	begin()
	var out bytes.Buffer
	file, count := must.Get(parquetfile.NewFile(&out, s.table))(t), 0
	for v := range tape.Value(value.Mark{}).Elems() {
		s.put(top, 0, v)
		err := s.table.EndRow(10_000)
		if count++; count%1000 == 0 {
			err = errors.Join(err, file.Add(s.table))
			begin()
		}
		must.Get(0, err)(t)
	}
	must.Get(0, errors.Join(file.Add(s.table), file.Close()))(t)
	reader := parquet.NewReader(bytes.NewReader(out.Bytes()))
	for {
		row := make([]parquet.Row, 1)
		n, err := reader.ReadRows(row)
		if n > 0 {
			rows = append(rows, row[0].Clone())
		}
		if errors.Is(err, io.EOF) {
			return rows, s.inexact
		}
		must.Get(0, err)(t)
	}
}

// levels shows each value as value/repetition/definition.
func levels(rows []parquet.Row) string {
	var text strings.Builder
	for _, row := range rows {
		for _, v := range row {
			fmt.Fprintf(&text, "%s/%d/%d ", v, v.RepetitionLevel(), v.DefinitionLevel())
		}
		text.WriteString("| ")
	}
	return strings.TrimSuffix(text.String(), " | ")
}

func TestShredding(t *testing.T) {
	text := &value.Shape{Kind: value.String}
	parse := func(texts ...string) func(*value.Tape) {
		return func(tape *value.Tape) {
			for _, text := range texts {
				must.Get(tape.ParseJSON([]byte(text)))(t)
			}
		}
	}
	left, right := value.RecordOf("L", value.Field{Name: "left", Shape: text}), value.RecordOf("R", value.Field{Name: "right", Shape: int32Shape})
	for name, c := range map[string]struct {
		shape   *value.Shape
		fill    func(*value.Tape)
		want    string
		inexact bool
	}{
		"nested lists": {
			shape: value.ListOf("", value.ListOf("", int32Shape)), fill: parse(`null`, `[]`, `[null,[],[1,null],[2]]`),
			want: "<null>/0/0 | <null>/0/1 | <null>/0/2 <null>/1/3 1/1/5 <null>/2/4 2/1/5",
		},
		"map": {shape: value.MapOf("", text, int64Shape), fill: parse(`{"a":1,"b":null}`), want: "a/0/2 b/1/2 1/0/3 <null>/1/2"},
		"variants": {shape: &value.Shape{Kind: value.Record, Variants: []*value.Shape{left, right}}, fill: func(tape *value.Tape) {
			tape.Begin(right)
			tape.Int(7)
			tape.End()
		}, want: "<null>/0/1 7/0/2"},
		"any type":          {shape: value.AnyShape, fill: parse(`{"a":[1]}`), want: `{"a":[1]}/0/1`},
		"opaque in a type":  {shape: left, fill: func(tape *value.Tape) { tape.Opaque(left, []byte{1}) }, want: "<null>/0/0", inexact: true},
		"lone surrogate":    {shape: text, fill: parse(`"a\ud800"`), want: "a\uFFFD/0/1", inexact: true},
		"too wide a number": {shape: int32Shape, fill: parse(`2147483648`), want: "<null>/0/0", inexact: true},
		"before 1970":       {shape: &value.Shape{Kind: value.Instant}, fill: func(tape *value.Tape) { tape.InstantMillis(-1) }, want: "-1000/0/1"},
		"nanoseconds":       {shape: &value.Shape{Kind: value.Instant}, fill: func(tape *value.Tape) { tape.Instant(1, 1001) }, want: "1000001/0/1", inexact: true},
		"TIMESTAMP(9)":      {shape: &value.Shape{Kind: value.DateTime, Name: "TIMESTAMP(9)"}, fill: func(tape *value.Tape) { tape.DateTime(1, 1) }, want: "1000000001/0/1"},
		"the end of time":   {shape: &value.Shape{Kind: value.Instant}, fill: func(tape *value.Tape) { tape.InstantMillis(math.MaxInt64) }, want: "<null>/0/0", inexact: true},
		"decimal":           {shape: &value.Shape{Kind: value.Decimal, Precision: 2, Scale: 2}, fill: func(tape *value.Tape) { tape.SmallDecimal(-5, 2) }, want: "-5/0/1"},
		"too many digits":   {shape: &value.Shape{Kind: value.Decimal, Precision: 2, Scale: 2}, fill: func(tape *value.Tape) { tape.SmallDecimal(100, 2) }, want: "<null>/0/0", inexact: true},
	} {
		if rows, inexact := shred(t, c.shape, c.fill); levels(rows) != c.want || inexact != c.inexact {
			t.Errorf("%s: got %s (inexact: %t), want %s", name, levels(rows), inexact, c.want)
		}
	}
}

func TestWideDecimal(t *testing.T) {
	n, _ := new(big.Int).SetString("-"+strings.Repeat("9", 38), 10)
	rows, _ := shred(t, &value.Shape{Kind: value.Decimal, Precision: 38, Scale: 3}, func(tape *value.Tape) { tape.Decimal(value.TwosComplement(n), 3) })
	if got := rows[0][0].ByteArray(); !bytes.Equal(got, value.TwosComplement(n)) {
		t.Errorf("got %x", got)
	}
}

func TestManyPagesAndRowGroups(t *testing.T) {
	const count = 20_500
	rows, _ := shred(t, &value.Shape{Kind: value.Bool}, func(tape *value.Tape) {
		for i := range count {
			if i%7 == 0 {
				tape.Null()
			} else {
				tape.Bool(i%3 == 0)
			}
		}
	})
	for i, row := range rows {
		if row[0].IsNull() != (i%7 == 0) || !row[0].IsNull() && row[0].Boolean() != (i%3 == 0) {
			t.Fatalf("row %d is %v", i, row)
		}
	}
	if len(rows) != count {
		t.Errorf("got %d rows", len(rows))
	}
}

func TestHugeValue(t *testing.T) {
	huge := bytes.Repeat([]byte("compressible "), 400_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(huge[1<<20 : 4<<20])
	rows, _ := shred(t, &value.Shape{Kind: value.Bytes}, func(tape *value.Tape) {
		tape.Bytes(huge)
		tape.Bytes([]byte("after"))
	})
	if !bytes.Equal(rows[0][0].ByteArray(), huge) || rows[1][0].String() != "after" {
		t.Error("the values changed")
	}
}

func TestSharedShapesGiveABoundedSchema(t *testing.T) {
	shape := int32Shape
	for range 200 {
		shape = value.RecordOf("Pair", value.Field{Name: "a", Shape: shape}, value.Field{Name: "b", Shape: shape})
	}
	table, root := parquetfile.NewTable()
	(&shredder{table: table}).newNode(root, "v", shape, 0)
	width := 0
	if flatten("v", shape, 0, &width, func(string) int { return 0 }); max(width, len(table.Columns)) > 2*mostColumns {
		t.Errorf("%d and %d columns", width, len(table.Columns))
	}
}
