package escape

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// drained returns all that write produces, and fails if that did not leave in pieces.
func drained(t *testing.T, write func([]byte, Drain) []byte) string {
	t.Helper()
	var all []byte
	drain := func(piece []byte) []byte {
		if len(piece) > 8*DrainSize { // An escape takes up to six bytes.
			t.Errorf("a piece has %d bytes", len(piece))
		}
		all = append(all, piece...)
		return piece[:0]
	}
	drain(write(nil, drain))
	return string(all)
}

func TestLongValuesLeaveInPieces(t *testing.T) {
	const count = DrainSize // The unit's length is odd, so cuts fall at many places in it.
	text := bytes.Repeat([]byte("a\"\\東😀\r\xed\xa0\x80\u0085b"), count)
	for name, c := range map[string]struct {
		write func([]byte, Drain) []byte
		want  string
	}{
		"JSON": {func(dst []byte, d Drain) []byte { return JSON(dst, text, d) }, strings.Repeat(`a\"\\東😀\u000d\ud800\u0085b`, count)},
		"CSV": {func(dst []byte, d Drain) []byte {
			dst, _ = CSV(dst, text, d)
			return dst
		}, strings.Repeat("a\"\"\\東😀\r\\ud800\\u0085b", count)},
		"Verbatim": {func(dst []byte, d Drain) []byte { return Verbatim(dst, text, d) }, string(text)},
		"Base64":   {func(dst []byte, d Drain) []byte { return Base64(dst, text, d) }, base64.StdEncoding.EncodeToString(text)},
	} {
		if drained(t, c.write) != c.want {
			t.Errorf("%s differs", name)
		}
	}
}

func TestBase64OfEveryShortLength(t *testing.T) {
	data := make([]byte, 200)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for length := range data {
		if got, want := Base64([]byte("x"), data[:length], nil), "x"+base64.StdEncoding.EncodeToString(data[:length]); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEveryCharacterAmidLongerOnes(t *testing.T) {
	for c := range rune(0x200) {
		for lead := range 17 {
			before, after := strings.Repeat("ж", 9)+strings.Repeat("x", lead), strings.Repeat("東 ", 9)
			want := before + string(JSON(nil, []byte(string(c)), nil)) + after
			if got := JSON(nil, []byte(before+string(c)+after), nil); string(got) != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
}

func TestEveryByteAtEveryPlace(t *testing.T) {
	for _, length := range []int{1, 7, 8, 15, 16, 17, 31, 32, 33, 50, 333} {
		for at := range length + 1 { // The last lies in the spare capacity.
			for b := range 256 {
				buffer := bytes.Repeat([]byte("a"), length+Short)
				buffer[at] = byte(b)
				printable := at == length || b >= ' ' && b < 0x7f
				bare := printable && (at == length || !strings.ContainsRune(`",;`, rune(b)))
				plain := printable && (at == length || b != '"' && b != '\\')
				text := buffer[:length]
				if BareInCSV(text) != bare || BareInCSV(slices.Clip(text)) != bare {
					t.Fatalf("%q: bare is not %t", text, bare)
				}
				if prefix := PlainPrefix(text); plain && prefix != length || !plain && prefix != at || isPlainLong(text) != plain {
					t.Fatalf("%q has a plain prefix of %d", text, prefix)
				}
				quoted, done := ShortJSON(make([]byte, 0, 2*Short), text)
				if done != (plain && length <= Short) || done && string(quoted) != `"`+string(text)+`"` {
					t.Fatalf("%q became %q", text, quoted)
				}
			}
		}
	}
}
