// Package escape writes stored text and bytes as JSON and CSV need them. Neither gets a control
// character that a terminal would act on, nor a lone surrogate, which UTF-8 cannot hold.
package escape

import (
	"slices"
	"unicode/utf8"

	"github.com/segmentio/asm/base64"
	simdutf8 "github.com/segmentio/asm/utf8"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// DrainSize is how much output collects before a long value calls its [Drain].
const DrainSize = 256 << 10

// A Drain takes the output so far, and returns the buffer to go on in. With a nil one, the output grows.
type Drain func([]byte) []byte

// IfFull drains out if it has reached [DrainSize].
func (d Drain) IfFull(out []byte) []byte {
	if len(out) >= DrainSize && d != nil {
		return d(out)
	}
	return out
}

// A dialect spells the characters that it does not write by their number.
type dialect ['\\' + 1]string

var (
	jsonDialect = &dialect{'"': `\"`, '\\': `\\`, '\n': `\n`, '\t': `\t`}
	csvDialect  = &dialect{'"': `""`, '\\': `\`, '\n': "\n", '\t': "\t", '\r': "\r"}
)

// JSON appends text as the inside of a JSON string.
func JSON(dst, text []byte, drain Drain) []byte {
	dst, _ = jsonDialect.appendText(dst, text, drain)
	return dst
}

// CSV appends text as the inside of a quoted cell. It is not exact if it has JSON's escapes, which no reader of CSV undoes.
func CSV(dst, text []byte, drain Drain) (_ []byte, exact bool) {
	return csvDialect.appendText(dst, text, drain)
}

func (d *dialect) appendText(dst, text []byte, drain Drain) (_ []byte, exact bool) {
	exact = true
	for len(text) > DrainSize {
		cut := DrainSize
		for i := 1; i < utf8.UTFMax && !utf8.RuneStart(text[cut]); i++ {
			cut--
		}
		dst = drain.IfFull(d.appendPiece(dst, text[:cut], &exact))
		text = text[cut:]
	}
	return d.appendPiece(dst, text, &exact), exact
}

func (d *dialect) appendPiece(dst, text []byte, exact *bool) []byte {
	const hex = "0123456789abcdef"
	if len(text) > 4*Short && isPlainLong(text) {
		return append(dst, text...)
	}
	copied := PlainPrefix(text)
	valid := len(text)-copied > Short && simdutf8.Valid(text[copied:])
	for {
		if valid {
			copied += plainUTF8Prefix(text[copied:])
		}
		if copied += PlainPrefix(text[copied:]); copied == len(text) {
			return append(dst, text...)
		}
		c, size := utf8.DecodeRune(text[copied:])
		for c > 0x9f && size > 1 {
			copied += size
			c, size = utf8.DecodeRune(text[copied:])
		}
		if size == 0 || c < utf8.RuneSelf && !needsCare[c] {
			continue
		}
		if lone, ok := wire.LoneSurrogate(text[copied:]); ok {
			c, size = rune(lone), 3
		}
		dst, text, copied = append(dst, text[:copied]...), text[copied+size:], 0
		if int(c) < len(d) && d[c] != "" {
			dst = append(dst, d[c]...)
		} else {
			dst, *exact = append(dst, '\\', 'u', hex[c>>12&15], hex[c>>8&15], hex[c>>4&15], hex[c&15]), false
		}
	}
}

// Verbatim appends text that needs no escape.
func Verbatim(dst, text []byte, drain Drain) []byte {
	for ; len(text) > DrainSize; text = text[DrainSize:] {
		dst = drain.IfFull(append(dst, text[:DrainSize]...))
	}
	return wire.AppendShort(dst, text)
}

// Base64 appends data in standard, padded base64.
func Base64(dst, data []byte, drain Drain) []byte {
	for piece := range slices.Chunk(data, DrainSize/4*3) {
		start, size := len(dst), base64.StdEncoding.EncodedLen(len(piece))
		dst = slices.Grow(dst, size)[:start+size]
		if base64.StdEncoding.Encode(dst[start:], piece); size == DrainSize {
			dst = drain.IfFull(dst)
		}
	}
	return dst
}
