package value

import (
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

func (p *jsonParser) skipSpace() {
	for p.at < len(p.text) && p.text[p.at] <= ' ' && strings.IndexByte(" \t\r\n", p.text[p.at]) >= 0 {
		p.at++
	}
}

func (p *jsonParser) takeOneOf(set string) bool {
	if p.at < len(p.text) && strings.IndexByte(set, p.text[p.at]) >= 0 {
		p.at++
		return true
	}
	return false
}

// take steps over token, and the space before it.
func (p *jsonParser) take(token string) bool {
	p.skipSpace()
	if len(p.text)-p.at < len(token) || p.text[p.at] != token[0] || string(p.text[p.at:p.at+len(token)]) != token {
		return false
	}
	p.at += len(token)
	return true
}

func (p *jsonParser) value(depth int) {
	switch {
	case depth > MaxDepth:
		p.fail(fmt.Sprintf("at most %d levels of nesting", MaxDepth))
	case p.take(`"`):
		p.stringBody()
	case p.take("{"):
		p.container(ObjectShape, "}", depth)
	case p.take("["):
		p.container(ArrayShape, "]", depth)
	case p.take("null"):
		p.tape.Null()
	case p.take("true"):
		p.tape.Bool(true)
	case p.take("false"):
		p.tape.Bool(false)
	default:
		p.number()
	}
}

func (p *jsonParser) container(shape *Shape, closing string, depth int) {
	p.tape.Begin(shape)
	for first := true; p.err == nil && !p.take(closing); first = false {
		if !first && !p.take(",") {
			p.fail(`"," or "` + closing + `"`)
		}
		if shape.Kind == Map {
			if !p.take(`"`) {
				p.fail("a name in double quotes")
			}
			if p.stringBody(); !p.take(":") {
				p.fail(`":"`)
			}
		}
		p.value(depth + 1)
	}
	p.tape.End()
}

func (p *jsonParser) digits() {
	start := p.at
	for p.at < len(p.text) && p.text[p.at]-'0' <= 9 {
		p.at++
	}
	if p.at == start {
		p.fail("a value")
	}
}

func (p *jsonParser) number() {
	start := p.at
	if p.takeOneOf("-"); !p.takeOneOf("0") {
		p.digits()
	}
	wholeEnd := p.at
	if p.takeOneOf(".") {
		p.digits()
	}
	if p.takeOneOf("eE") {
		p.takeOneOf("+-")
		p.digits()
	}
	text := p.text[start:p.at]
	if p.at == wholeEnd {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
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
	if p.at += escape.PlainPrefix(p.text[start:]); p.takeOneOf(`"`) {
		p.tape.Text(p.text[start : p.at-1])
		return
	}
	text := append(p.tape.Scratch(), p.text[start:p.at]...)
	for p.err == nil && !p.takeOneOf(`"`) {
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
	if p.takeOneOf(written) {
		return uint16(meant[strings.IndexByte(written, p.text[p.at-1])])
	}
	if p.takeOneOf("u") && p.at+4 <= len(p.text) {
		if unit, err := strconv.ParseUint(string(p.text[p.at:p.at+4]), 16, 16); err == nil {
			p.at += 4
			return uint16(unit)
		}
	}
	p.fail("an escape sequence")
	return 0
}
