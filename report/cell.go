package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Unit says what a cell holds, and so how it is formatted and sorted.
type Unit uint8

// The units.
const (
	UnitText Unit = iota
	UnitUnknown
	UnitNumber // an index or identifier: no separators
	UnitCount
	UnitBytes
	UnitRatio
	UnitBar
)

// Cell is one unformatted value. The zero Cell is empty text.
type Cell struct {
	Unit Unit
	Text string
	// Number is the value of every unit but text; for a bar, a fraction from 0 to 1.
	Number float64
	// Estimated puts a "~" in front.
	Estimated bool
}

// Text is a cell of text, which may hold anything.
func Text(text string) Cell { return Cell{Text: text} }

// Unknown is a value that is not known, or not yet; never show that as 0.
func Unknown() Cell { return Cell{Unit: UnitUnknown} }

// Number is an index or identifier.
func Number[N int | int32 | int64](n N) Cell { return Cell{Unit: UnitNumber, Number: float64(n)} }

// Count is a number of things.
func Count[N int | int64](n N) Cell { return Cell{Unit: UnitCount, Number: float64(n)} }

// Counted is a number of things in a sentence, such as "1 row" or "1,050 rows".
func Counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n).String() + " " + noun
}

// Bytes is a size.
func Bytes(n int64) Cell { return Cell{Unit: UnitBytes, Number: float64(n)} }

// Ratio is a factor, such as a skew.
func Ratio(factor float64) Cell { return Cell{Unit: UnitRatio, Number: factor} }

// Bar draws part as a share of whole.
func Bar(part, whole int64) Cell {
	return Cell{Unit: UnitBar, Number: float64(part) / float64(max(whole, 1))}
}

// Time is a moment in milliseconds since 1970, shown in UTC.
func Time(millis int64) Cell {
	if at := time.UnixMilli(millis).UTC(); at.Year() > 0 && at.Year() <= 9999 {
		return Text(at.Format(time.RFC3339))
	}
	return Text(strconv.FormatInt(millis, 10))
}

// Strip draws one character for each value, as tall as its share of the largest.
func Strip(values []int64) Cell {
	levels := []rune(" ▁▂▃▄▅▆▇█")
	largest := int64(1)
	for _, v := range values {
		largest = max(largest, v)
	}
	strip := make([]rune, len(values))
	for i, v := range values {
		strip[i] = levels[int(math.Ceil(float64(max(v, 0))/float64(largest)*8))]
	}
	return Text(string(strip))
}

// Numeric reports whether the cell is aligned to the right.
func (c Cell) Numeric() bool { return c.Unit != UnitText && c.Unit != UnitBar }

// BarWidth is how many characters a full bar takes.
const BarWidth = 16

// String formats the cell for a terminal.
func (c Cell) String() string {
	prefix := ""
	if c.Estimated {
		prefix = "~"
	}
	switch c.Unit {
	case UnitUnknown:
		return "…"
	case UnitNumber:
		return prefix + strconv.FormatFloat(c.Number, 'f', 0, 64)
	case UnitCount:
		return prefix + groupDigits(int64(c.Number))
	case UnitBytes:
		return prefix + formatBytes(c.Number)
	case UnitRatio:
		return prefix + fmt.Sprintf("%.2fx", c.Number)
	case UnitBar:
		eighths := int(math.Ceil(min(max(c.Number, 0), 1) * BarWidth * 8))
		return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
	}
	return Escape(c.Text)
}

func groupDigits(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func formatBytes(n float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	unit := 0
	for ; math.Abs(n) >= 1023.5 && unit < len(units)-1; unit++ {
		n /= 1024
	}
	if unit == 0 || math.Abs(n) >= 99.95 {
		return fmt.Sprintf("%.0f %s", n, units[unit])
	}
	return fmt.Sprintf("%.1f %s", n, units[unit])
}

// Escape makes stored text safe for a terminal: control characters, the marks that reorder
// text, and bytes that are not UTF-8 become visible escapes.
func Escape(text string) string {
	if !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		c, size := utf8.DecodeRuneInString(text)
		if c == utf8.RuneError && size == 1 || unicode.IsControl(c) || unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// ShellQuote makes text one word of a command that a report suggests.
func ShellQuote(text string) string {
	plain := func(c rune) bool {
		return c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("-_./:=@+,", c))
	}
	if text != "" && strings.TrimFunc(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
