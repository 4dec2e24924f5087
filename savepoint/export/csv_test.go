package export

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

var cells = map[string]string{
	"plain":             `plain`,
	"":                  `""`,
	`a,"b"`:             `"a,""b"""`,
	"two\nlines":        "\"two\nlines\"",
	"a;=1":              `"a;=1"`,
	"=1+1":              `"'=1+1"`,
	"+1":                `"'+1"`,
	"-1":                `"'-1"`,
	"@SUM(A1)":          `"'@SUM(A1)"`,
	"\t=1":              "\"'\t=1\"",
	" \n=1":             "\"' \n=1\"",
	"＝1":                `"'＝1"`,
	"'=1":               `"''=1"`,
	"'quoted'":          `'quoted'`,
	"a-b=c":             `a-b=c`,
	"\x1b[2J\u009b\x7f": `"\u001b[2J\u009b\u007f"`,
	"\xed\xa0\x80é":     `"\ud800é"`,
}

func TestTextCells(t *testing.T) {
	for text, want := range cells {
		if got, exact := appendTextCell(nil, []byte(text), nil); string(got) != want || exact == strings.Contains(want, `\u`) {
			t.Errorf("%q: got %s (exact: %t), want %s", text, got, exact, want)
		}
	}
}

func unguard(cell string) string {
	if readsAsFormula([]byte(cell)) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

func FuzzTextCell(f *testing.F) {
	for text := range cells {
		f.Add(text)
	}
	f.Add("\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		cell, exact := appendTextCell(nil, []byte(text), nil)
		// encoding/csv drops a CR before a line feed, so a byte that no cell holds stands in for it.
		record := must.Get(csv.NewReader(bytes.NewReader(bytes.ReplaceAll(cell, []byte("\r"), []byte{0}))).Read())(t)
		record[0] = strings.ReplaceAll(record[0], "\x00", "\r")
		unsafe := func(c rune) bool { return unicode.IsControl(c) && !strings.ContainsRune("\t\r\n", c) }
		if len(record) != 1 || !utf8.Valid(cell) || bytes.ContainsFunc(cell, unsafe) || cell[0] != '"' && bytes.ContainsAny(cell, "\r;") ||
			strings.IndexAny(record[0], "=+-@\t\r") == 0 {
			t.Fatalf("%q became %q", text, cell)
		}
		if exact && unguard(record[0]) != text {
			t.Errorf("%q came back as %q", text, record[0])
		}
	})
}

// flatJSON gives the cells that a row's JSON should become, given the columns.
func flatJSON(name string, v value.Value, columns map[string]int, into map[string]string) {
	_, isColumn := columns[name]
	flattened := v.Kind() == value.Map && !isColumn
	for key := range v.Entries() {
		_, isParent := columns[name+"."+string(key.AppendPlain(nil))]
		flattened = flattened || isParent
	}
	if !flattened && v.Kind() != value.Null {
		into[name] = string(v.AppendPlain(nil))
	}
	for key, child := range v.Entries() {
		if flattened {
			flatJSON(strings.TrimPrefix(name+"."+string(key.AppendPlain(nil)), "."), child, columns, into)
		}
	}
}

func TestOneTableHoldsEveryState(t *testing.T) {
	for _, name := range []string{demoCase, zooCase, "1.20.1-sql-types-hashmap-canonical", "2.3.0-avro-hashmap-checkpoint"} {
		sp := open(t, name, nil)
		var out bytes.Buffer
		result := must.Get(CSV(t.Context(), sp, savepoint.Query{}, &out, Options{}))(t)
		records := must.Get(csv.NewReader(&out).ReadAll())(t)
		header, columns := records[0], map[string]int{}
		for i, column := range header {
			columns[column] = i
		}
		lines := bytes.Split(bytes.TrimSpace(jsonLines(t, sp, savepoint.Query{})), []byte("\n"))
		if len(records)-1 != len(lines) || len(columns) != len(header) || result.Overflowed*10 > result.Rows {
			t.Fatalf("%s: %d records for %d rows, %d with an overflow, under %v", name, len(records)-1, len(lines), result.Overflowed, header)
		}
		for i, record := range records[1:] {
			var tape value.Tape
			row, want := must.Get(tape.ParseJSON(lines[i]))(t), map[string]string{}
			flatJSON("", row, columns, want)
			exact := map[string]json.RawMessage{}
			_ = json.Unmarshal([]byte(record[len(record)-1]), &exact) // Most are empty.
			for part, text := range exact {
				if !bytes.Contains(lines[i], append([]byte(`"`+part+`":`), text...)) {
					t.Errorf("%s: the overflow of %s has %s", name, lines[i], text)
				}
			}
			for at, column := range header[:len(header)-1] {
				part, _, _ := strings.Cut(column, ".")
				if got := unguard(record[at]); exact[part] == nil && !sameCell(got, want[column]) {
					t.Fatalf("%s: %s of %.300s is %.100q, want %.100q", name, column, lines[i], got, want[column])
				}
			}
		}
	}
}

// sameCell allows for JSON that spells one number differently.
func sameCell(got, want string) bool {
	var tape value.Tape
	parsed, err := tape.ParseJSON([]byte(got))
	return got == strings.ReplaceAll(want, "\r\n", "\n") || err == nil && parsed.String() == want
}

func TestNegativeNumbersStayNumbers(t *testing.T) {
	var text []byte
	var tape value.Tape
	tape.Begin(value.ArrayShape)
	tape.Int(-1)
	tape.Float(-2.5, 64)
	tape.SmallDecimal(-350, 2)
	tape.String("-4")
	tape.End()
	for v := range tape.Value(value.Mark{}).Elems() {
		text = new(cellWriter).appendCell(text, v, nil)
	}
	if want := `-1-2.5-3.50"'-4"`; string(text) != want {
		t.Errorf("got %s, want %s", text, want)
	}
}

func TestBytesMakeTheCellOfTheirBase64(t *testing.T) {
	for first := range 256 {
		for length := range 3 {
			data := []byte{byte(first), 0xfb}[:length]
			want, _ := appendTextCell(nil, base64.StdEncoding.AppendEncode(nil, data), nil)
			if got := appendBytesCell(nil, data, nil); !bytes.Equal(got, want) {
				t.Errorf("%x: got %s, want %s", data, got, want)
			}
		}
	}
}
