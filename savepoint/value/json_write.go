package value

import (
	"github.com/stateinspect/stateinspect/internal/escape"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// DrainSize is how much JSON a tape collects before it calls the function given to [Tape.Drain].
const DrainSize = escape.DrainSize

// StartJSON makes the tape append what it receives to dst, as one JSON value.
func (t *Tape) StartJSON(dst []byte) {
	t.writing = true
	t.json.out, t.json.top.syntax, t.json.outer = dst, topLevel, t.json.outer[:0]
}

// Drain has a large value leave in pieces until FinishJSON: drain takes the output so far, and
// returns the buffer to go on in. Nothing can be rolled back past a drain.
func (t *Tape) Drain(drain func([]byte) []byte) { t.json.drain = drain }

// FinishJSON returns the output, and makes the tape keep values again.
func (t *Tape) FinishJSON() []byte {
	out := t.json.out
	t.writing, t.json.out, t.json.drain = false, nil, nil
	return out
}

type jsonSyntax uint8

const (
	topLevel jsonSyntax = iota
	recordSyntax
	arraySyntax
	objectSyntax // a map with string keys
	pairsSyntax  // any other map
)

type jsonFrame struct {
	syntax  jsonSyntax
	written int
	shape   *Shape
}

type jsonWriter struct {
	out   []byte
	top   jsonFrame
	outer []jsonFrame
	drain escape.Drain
	name  []byte // of the last opaque value
}

func (w *jsonWriter) rollback(m Mark) {
	if len(w.outer) > m.depth {
		w.top = w.outer[m.depth]
	}
	w.out, w.outer, w.top.written = w.out[:min(m.size, len(w.out))], w.outer[:m.depth], m.written
}

// next returns the output with whatever must precede the next value.
func (w *jsonWriter) next() []byte {
	if w.top.syntax == topLevel {
		return w.out
	}
	return w.separate()
}

func (w *jsonWriter) separate() []byte {
	i := w.top.written
	w.top.written++
	if w.top.syntax == recordSyntax {
		return wire.AppendShort(w.out, w.top.shape.Fields[i].jsonPrefix)
	}
	w.out = w.drain.IfFull(w.out)
	switch pairs := w.top.syntax == pairsSyntax; {
	case pairs && i == 0:
		return append(w.out, `{"key":`...)
	case pairs && i%2 == 0:
		return append(w.out, `},{"key":`...)
	case pairs:
		return append(w.out, `,"value":`...)
	case i == 0:
		return w.out
	case w.top.syntax == objectSyntax && i%2 == 1:
		return append(w.out, ':')
	}
	return append(w.out, ',')
}

func (w *jsonWriter) begin(shape *Shape) {
	frame, opening := jsonFrame{syntax: arraySyntax, shape: shape}, byte('[')
	switch {
	case shape.Kind == Record:
		frame.syntax, opening = recordSyntax, '{'
	case shape.Kind == Map && shape.Key.IsText():
		frame.syntax, opening = objectSyntax, '{'
	case shape.Kind == Map:
		frame.syntax = pairsSyntax
	}
	w.out = append(w.next(), opening)
	w.outer = append(w.outer, w.top)
	w.top = frame
}

// IsText reports whether s is a string proper, not an enum or a char: a map with such keys is a JSON object.
func (s *Shape) IsText() bool { return s.Kind == String && s.Symbols == nil && s.Bits == 0 }

func (w *jsonWriter) end() {
	switch {
	case w.top.syntax == recordSyntax || w.top.syntax == objectSyntax:
		w.out = append(w.out, '}')
	case w.top.syntax == pairsSyntax && w.top.written > 0:
		w.out = append(w.out, '}', ']')
	default:
		w.out = append(w.out, ']')
	}
	last := len(w.outer) - 1
	w.top, w.outer = w.outer[last], w.outer[:last]
}

// NullKey stands for a null key in a map that is written as a JSON object.
const NullKey = "$null"

func (w *jsonWriter) null() {
	if w.top.syntax == objectSyntax && w.top.written%2 == 0 {
		w.out = append(w.next(), `"`+NullKey+`"`...)
		return
	}
	w.out = append(w.next(), "null"...)
}

// AppendQuoted appends text as a JSON string. It escapes every control character, so the
// result is safe on a terminal, and a lone surrogate, which UTF-8 cannot hold.
func AppendQuoted(dst, text []byte) []byte { return appendQuoted(dst, text, nil) }

func appendQuoted(dst, text []byte, drain escape.Drain) []byte {
	return append(escape.JSON(append(dst, '"'), text, drain), '"')
}

func (w *jsonWriter) scalar(n *node) {
	out := w.next()
	if n.kind == Opaque {
		w.name = appendOpaqueName(w.name[:0], n.shape)
		out = append(AppendQuoted(append(out, `{"$opaque":`...), w.name), `,"base64":`...)
	}
	if w.out = append(appendPlain(append(out, '"'), n, w.drain), '"'); n.kind == Opaque {
		w.out = append(w.out, '}')
	}
}

// appendOpaqueName names the serializer and, where the snapshot has it, the class that it stores.
func appendOpaqueName(dst []byte, shape *Shape) []byte {
	if shape.Serializer == "" || shape.Serializer == shape.Name {
		return append(dst, shape.Name...)
	}
	return append(append(append(append(dst, shape.Serializer...), '('), shape.Name...), ')')
}

func appendPlain(dst []byte, n *node, drain escape.Drain) []byte {
	switch n.kind {
	case Bytes, Opaque:
		return escape.Base64(dst, n.data, drain)
	case String, Decimal:
		return append(dst, n.data...)
	}
	return appendTemporal(dst, n.kind, n.num, n.aux)
}
