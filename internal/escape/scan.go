package escape

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/segmentio/asm/ascii"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// Short is the size up to which text is copied and checked as one block, spare capacity included. That
// takes the same steps for every length, where a loop would mispredict its last branch.
const Short = wire.ShortText

const (
	eachByte = 0x0101010101010101
	topBits  = eachByte * 0x80
)

var needsCare = func() (table [256]bool) {
	for b := range table {
		table[b] = suspects(uint64(b))&0x80 != 0
	}
	return table
}()

// unprintable sets the top bit of the first byte of word that is not printable ASCII, and maybe of later ones.
func unprintable(word uint64) uint64 { return word | (word + eachByte) | (word - eachByte*' ') }

// equal does the same for the first byte that is c, if all before it are ASCII.
func equal(word, c uint64) uint64 { return word ^ eachByte*c - eachByte }

// suspects marks what may need an escape.
func suspects(word uint64) uint64 { return unprintable(word) | equal(word, '"') | equal(word, '\\') }

// needQuotes marks what a CSV cell holds only in quotes. Some spreadsheets cut at a semicolon.
func needQuotes(word uint64) uint64 {
	return unprintable(word) | equal(word, '"') | equal(word, ',') | equal(word, ';')
}

func wordAt(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i:]) }

// ShortJSON appends text as a JSON string, quotes included, if it is [Short] and needs no escape.
func ShortJSON(dst, text []byte) (_ []byte, done bool) {
	if len(text) > Short || cap(text) < Short || cap(dst)-len(dst) < Short+2 {
		return dst, false
	}
	block, mask := text[:Short], &wire.TopBits[len(text)]
	found := suspects(wordAt(block, 0))&mask[0] | suspects(wordAt(block, 8))&mask[1]
	if len(text) > Short/2 {
		found |= suspects(wordAt(block, 16))&mask[2] | suspects(wordAt(block, 24))&mask[3]
	}
	if found != 0 {
		return dst, false
	}
	space := dst[len(dst):][:Short+2]
	wire.CopyShort(space[1:], block)
	space[0], space[len(text)+1] = '"', '"'
	return dst[:len(dst)+len(text)+2], true
}

// BareInCSV reports whether text makes a cell as it is.
func BareInCSV(text []byte) bool {
	for ; len(text) > Short/2; text = text[Short/2:] {
		if (needQuotes(wordAt(text, 0))|needQuotes(wordAt(text, 8)))&topBits != 0 {
			return false
		}
	}
	if cap(text) < Short/2 {
		text = append(make([]byte, 0, Short/2), text...)
	}
	block, mask := text[:Short/2], &wire.TopBits[len(text)]
	return needQuotes(wordAt(block, 0))&mask[0]|needQuotes(wordAt(block, 8))&mask[1] == 0
}

// isPlainLong reports whether [PlainPrefix] is all of text. Its three passes with vector instructions are faster than that one.
func isPlainLong(text []byte) bool {
	return ascii.ValidPrint(text) && bytes.IndexByte(text, '"') < 0 && bytes.IndexByte(text, '\\') < 0
}

// PlainPrefix measures the start of text that is printable ASCII with no quote or backslash.
func PlainPrefix(text []byte) int {
	rest := text
	for len(rest) >= 16 && (suspects(wordAt(rest, 0))|suspects(wordAt(rest, 8)))&topBits == 0 {
		rest = rest[16:]
	}
	for ; len(rest) >= 8; rest = rest[8:] {
		if marks := suspects(wordAt(rest, 0)) & topBits; marks != 0 { // A false mark lies behind a true one.
			return len(text) - len(rest) + bits.TrailingZeros64(marks)/8
		}
	}
	i := len(text) - len(rest)
	for i < len(text) && !needsCare[text[i]] {
		i++
	}
	return i
}

// suspectsInUTF8 is suspects that lets longer characters pass, but for those that start with 0xc2, as the C1 controls do.
func suspectsInUTF8(word uint64) uint64 {
	const most = eachByte * 0x7f
	low := word & most // Adding to seven bits carries into no other byte.
	plain := (low + eachByte*(0x80-' ')) &^ (low + eachByte) & (low ^ eachByte*'"' + most) & (low ^ eachByte*'\\' + most)
	return ^(plain&^word | (low^eachByte*(0xc2&0x7f)+most)&word)
}

// plainUTF8Prefix measures whole characters at the start of valid UTF-8 that need no escape. It may stop early.
func plainUTF8Prefix(text []byte) int {
	i := 0
	for rest := text; len(rest) > 16; rest, i = rest[16:], i+16 {
		if (suspectsInUTF8(wordAt(rest, 0))|suspectsInUTF8(wordAt(rest, 8)))&topBits != 0 {
			break
		}
	}
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}
