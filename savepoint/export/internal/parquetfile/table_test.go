package parquetfile

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestRepeatedValuesCrossPages(t *testing.T) {
	type row struct {
		Key   *string `parquet:"key,optional"`
		Group int64   `parquet:"group,optional"`
		Index int32   `parquet:"index"`
	}
	table, root := NewTable()
	key, group := root.Column("key", Optional, String), root.Column("group", Optional, Int64)
	table.ShareColumns()
	index := root.Column("index", Required, Int32)

	var want []row
	random, repeats := rand.New(rand.NewPCG(1, 2)), 0
	for run := range 2000 {
		next := row{Key: new(strings.Repeat("k", random.IntN(50)) + strconv.Itoa(run)), Group: int64(run)}
		switch {
		case run%500 == 3:
			next.Key = new(strings.Repeat("huge", pageBytes/3))
		case random.IntN(10) == 0:
			next.Key = nil
		}
		for next.Index = range int32(1 + random.IntN(9)) {
			if next.Index > 0 && table.Repeat() {
				repeats++
			} else {
				if table.EndRepeats(); next.Key == nil {
					key.Null(0, 0)
				} else {
					key.Bytes(0, []byte(*next.Key))
				}
				group.Int64(0, next.Group)
			}
			index.Int32(0, next.Index)
			if err := table.EndRow(pageBytes / 100); err != nil {
				t.Fatal(err)
			}
			want = append(want, next)
		}
	}

	var out bytes.Buffer
	file, err := NewFile(&out, table)
	if err := errors.Join(err, file.Add(table), file.Close()); err != nil {
		t.Fatal(err)
	}
	got, err := parquet.Read[row](bytes.NewReader(out.Bytes()), int64(out.Len()))
	if err != nil && !errors.Is(err, io.EOF) || len(got) != len(want) || repeats < len(want)/2 {
		t.Fatalf("%d rows of %d, with %d repeats: %v", len(got), len(want), repeats, err)
	}
	for i := range want {
		a, b := got[i], want[i]
		if a.Group != b.Group || a.Index != b.Index || (a.Key == nil) != (b.Key == nil) || a.Key != nil && *a.Key != *b.Key {
			t.Fatalf("row %d is %v, want %v", i, a, b)
		}
	}
}

func TestJSONWithALoneSurrogateIsDeclaredAString(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":"\ud800"}`: "STRING", `"\\\udfff"`: "STRING", `"\n\u001b"`: "JSON", `"C:\\ud800"`: "JSON", `1`: "JSON",
	} {
		table, root := NewTable()
		column := root.Group("record", Optional, Struct).Column("any", Optional, JSON)
		column.JSON(0, []byte(text))
		var out bytes.Buffer
		file, err := NewFile(&out, table)
		if err := errors.Join(err, table.EndRow(1), file.Add(table), file.Close()); err != nil {
			t.Fatal(err)
		}
		read, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
		if err != nil {
			t.Fatal(err)
		}
		if got := read.Root().Column("record").Column("any").Type().String(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
