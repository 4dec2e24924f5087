package value

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/stateinspect/stateinspect/internal/escape"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// MaxDepth is the deepest nesting of types and values that is read.
const MaxDepth = 256

// The shapes of untyped data, such as parsed JSON or a script's result.
var (
	AnyShape    = &Shape{Kind: Union, Name: "any"}
	ArrayShape  = ListOf("Array", AnyShape)
	ObjectShape = MapOf("Object", &Shape{Kind: String, Name: "String"}, AnyShape)
)

// ParseJSON adds one JSON value to the tape, borrowing from text. An object becomes a Map.
// Unlike encoding/json it keeps every digit of a number, and lone surrogates.
func (t *Tape) ParseJSON(text []byte) (Value, error) {
	mark := t.Mark()
	p := jsonParser{text: text, tape: t}
	p.value(0)
	if p.skipSpace(); p.err == nil && p.at < len(text) {
		p.fail("the end")
	}
	if p.err != nil {
		t.Rollback(mark)
		return Value{}, p.err
	}
	return t.Value(mark), nil
}

type jsonParser struct {
	text []byte
	at   int
	tape *Tape
	err  error
}

func (p *jsonParser) fail(wanted string) {
	if p.err == nil {
		p.err = fmt.Errorf("not valid JSON: expected %s at column %d", wanted, p.at+1)
	}
	p.at = len(p.text)
}

// peek returns 0 at the end.
func (p *jsonParser) peek() byte {
	if uint(p.at) < uint(len(p.text)) {
		return p.text[p.at]
	}
	return 0
}

func (p *jsonParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

// skipSpace returns the byte behind the space.
func (p *jsonParser) skipSpace() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

// expect steps over c, and the space before it.
func (p *jsonParser) expect(c byte, wanted string) {
	if p.skipSpace() == c {
		p.at++
	} else {
		p.fail(wanted)
	}
}

func (p *jsonParser) takeWord(word string) bool {
	rest, found := bytes.CutPrefix(p.text[p.at:], []byte(word))
	p.at = len(p.text) - len(rest)
	return found
}

func (p *jsonParser) value(depth int) {
	switch c := p.skipSpace(); {
	case depth > MaxDepth:
		p.fail(fmt.Sprintf("at most %d levels of nesting", MaxDepth))
	case c == '"':
		p.at++
		p.stringBody()
	case c == '{':
		p.container(ObjectShape, '}', `"," or "}"`, depth)
	case c == '[':
		p.container(ArrayShape, ']', `"," or "]"`, depth)
	case c == 'n' && p.takeWord("null"):
		p.tape.Null()
	case c == 't' && p.takeWord("true"), c == 'f' && p.takeWord("false"):
		p.tape.Bool(c == 't')
	default:
		p.number()
	}
}

func (p *jsonParser) container(shape *Shape, closing byte, wanted string, depth int) {
	p.at++
	p.tape.Begin(shape)
	for first := true; p.err == nil && p.skipSpace() != closing; first = false {
		if !first && !p.take(',') {
			p.fail(wanted)
		}
		if shape.Kind == Map {
			p.expect('"', "a name in double quotes")
			p.stringBody()
			p.expect(':', `":"`)
		}
		p.value(depth + 1)
	}
	p.take(closing)
	p.tape.End()
}

// digits returns their number, which is right if there are at most 18.
func (p *jsonParser) digits() (n int64) {
	text, at := p.text, p.at
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		n = 10*n + int64(text[at]-'0')
	}
	if at == p.at {
		p.fail("a value")
	} else {
		p.at = at
	}
	return n
}

func (p *jsonParser) number() {
	start, n := p.at, int64(0)
	negative := p.take('-')
	if !p.take('0') {
		n = p.digits()
	}
	wholeEnd := p.at
	if p.take('.') {
		p.digits()
	}
	if p.take('e') || p.take('E') {
		_ = p.take('+') || p.take('-')
		p.digits()
	}
	text := p.text[start:p.at]
	if p.at == wholeEnd {
		const alwaysFit = 18
		var err error
		if len(text) > alwaysFit {
			n, err = strconv.ParseInt(string(text), 10, 64)
		} else if negative {
			n = -n
		}
		if err == nil {
			p.tape.add(Int, n, 0, text, nil)
			return
		}
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		p.fail("a number")
	}
	p.tape.add(Float, int64(math.Float64bits(f)), 64, text, nil)
}

func (p *jsonParser) stringBody() {
	start := p.at
	if p.at += escape.PlainPrefix(p.text[start:]); p.take('"') {
		p.tape.Text(p.text[start : p.at-1])
		return
	}
	text := append(p.tape.Scratch(), p.text[start:p.at]...)
	for p.err == nil && !p.take('"') {
		switch c, size := utf8.DecodeRune(p.text[p.at:]); {
		case c == '\\':
			p.at++
			text = wire.AppendUnit(text, p.escape())
		case c < ' ' || size == 0:
			p.fail("a closing quote")
		case c == utf8.RuneError && size == 1:
			p.fail("text in UTF-8")
		default:
			text = append(text, p.text[p.at:p.at+size]...)
			p.at += size
		}
	}
	p.tape.Text(p.tape.Keep(text))
}

func (p *jsonParser) escape() uint16 {
	const written, meant = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if i := strings.IndexByte(written, p.peek()); i >= 0 {
		p.at++
		return uint16(meant[i])
	}
	if p.take('u') && p.at+4 <= len(p.text) {
		if unit, err := strconv.ParseUint(string(p.text[p.at:p.at+4]), 16, 16); err == nil {
			p.at += 4
			return uint16(unit)
		}
	}
	p.fail("an escape sequence")
	return 0
}
