package export

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stateinspect/stateinspect/internal/escape"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// A cellWriter turns values into CSV cells.
type cellWriter struct {
	plain   []byte
	inexact bool // a cell has an escape, or a value had no cell
}

func (w *cellWriter) appendCell(dst []byte, v value.Value, drain escape.Drain) []byte {
	var text []byte
	switch v.Kind() {
	case value.Null, value.Missing:
		return dst
	case value.Int:
		number, _ := v.Int()
		return value.AppendInt(dst, number)
	case value.Float, value.Decimal, value.Bool:
		return v.AppendPlain(dst)
	case value.Bytes:
		data, _ := v.Bytes()
		return appendBytesCell(dst, data, drain)
	case value.String:
		text, _ = v.Text()
	default:
		w.plain = v.AppendPlain(w.plain[:0])
		text = w.plain
	}
	dst, exact := appendTextCell(dst, text, drain)
	if !exact {
		w.inexact = true
	}
	return dst
}

// appendTextCell appends text as one cell, and reports whether it needed no escape.
func appendTextCell(dst, text []byte, drain escape.Drain) (_ []byte, exact bool) {
	switch {
	case readsAsFormula(text):
		dst = append(dst, `"'`...)
	case len(text) == 0 || !escape.BareInCSV(text):
		dst = append(dst, '"')
	default:
		return escape.Verbatim(dst, text, drain), true
	}
	dst, exact = escape.CSV(dst, text, drain)
	return append(dst, '"'), exact
}

// appendBytesCell is appendTextCell for the base64 of data, which it never holds whole.
func appendBytesCell(dst, data []byte, drain escape.Drain) []byte {
	const plus = 62 // the one digit of base64 that starts a formula
	switch {
	case len(data) == 0:
		return append(dst, `""`...)
	case data[0]>>2 == plus:
		return append(escape.Base64(append(dst, `"'`...), data, drain), '"')
	}
	return escape.Base64(dst, data, drain)
}

const formulaStarts = "=+-@\t\r＝＋－＠"

// mayLeadFormula marks the first bytes that call for a closer look.
var mayLeadFormula = func() (table [256]bool) {
	for b := range table {
		table[b] = b >= utf8.RuneSelf || hidesFormula(rune(b)) || strings.ContainsRune(formulaStarts, rune(b))
	}
	return table
}()

func hidesFormula(c rune) bool { return c == '\'' || unicode.IsSpace(c) && c != '\t' && c != '\r' }

// readsAsFormula also holds for such text behind apostrophes, so that taking one off always undoes the guard.
func readsAsFormula(text []byte) bool {
	return len(text) > 0 && mayLeadFormula[text[0]] && startsFormula(text)
}

func startsFormula(text []byte) bool {
	rest := bytes.TrimLeftFunc(text, hidesFormula)
	first, _ := utf8.DecodeRune(rest)
	return len(rest) > 0 && strings.ContainsRune(formulaStarts, first)
}
