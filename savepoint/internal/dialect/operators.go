package dialect

import (
	"bytes"
	"fmt"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// operate applies a binary operator as Starlark does, but knows decimals, records and opaque values.
func operate(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	var holds bool
	var err error
	switch op {
	case syntax.EQL, syntax.NEQ:
		holds, err = equal(x, y, value.MaxDepth)
		holds = holds == (op == syntax.EQL)
	case syntax.IN, syntax.NOT_IN:
		holds, err = contains(y, x)
		holds = holds == (op == syntax.IN)
	case syntax.LT, syntax.LE, syntax.GT, syntax.GE:
		holds, err = ordered(op, x, y)
	default:
		return calculate(op, x, y)
	}
	return starlark.Bool(holds), err
}

func mismatch(op syntax.Token, x, y starlark.Value) error {
	if IsOpaque(x) || IsOpaque(y) || listsOpaque(x) || listsOpaque(y) {
		return ErrOpaque
	}
	return Misfitf("%s %s %s is not defined", x.Type(), op, y.Type())
}

func calculate(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	const longest = 1 << 20
	for _, pair := range [...][2]starlark.Value{{x, y}, {y, x}} {
		if times, ok := pair[1].(starlark.Int); ok && op == syntax.STAR && times.Sign() > 0 && float64(starlark.Len(pair[0]))*float64(times.Float()) > longest {
			return nil, fmt.Errorf("a repetition may have at most %d elements", longest)
		}
	}
	if IsOpaque(x) || IsOpaque(y) {
		return nil, ErrOpaque
	}
	result, err := starlark.Binary(op, x, y)
	if err != nil && (!IsNumber(x) || !IsNumber(y)) {
		return nil, mismatch(op, x, y)
	}
	return result, err
}

// IsNumber takes in decimals.
func IsNumber(x starlark.Value) bool {
	switch x.(type) {
	case starlark.Int, starlark.Float, Decimal:
		return true
	}
	return false
}

// alike converts one operand to the type of the other, where a row's JSON shows that type as a string.
func alike(x, y starlark.Value) (_, _ starlark.Value) { return asTypeOf(y, x), asTypeOf(x, y) }

func asTypeOf(model, x starlark.Value) starlark.Value {
	switch model := model.(type) {
	case Decimal:
		if d, ok := toDecimal(x); ok {
			return d
		}
	case starlark.Float:
		finite := !math.IsNaN(float64(model)) && !math.IsInf(float64(model), 0)
		if d, ok := x.(Decimal); ok && !finite {
			return d.float()
		}
		if text, ok := x.(starlark.String); ok && !finite {
			if f, err := textValue(string(text)).ToFloat(64); err == nil {
				return starlark.Float(f)
			}
		}
	}
	return x
}

func textValue(text string) value.Value {
	var tape value.Tape
	tape.Text([]byte(text))
	return tape.Value(value.Mark{})
}

func equal(x, y starlark.Value, depth int) (bool, error) {
	if IsOpaque(x) || IsOpaque(y) {
		return false, ErrOpaque
	}
	if depth == 0 {
		return false, fmt.Errorf("a value is nested more than %d deep", value.MaxDepth)
	}
	if a, ok := x.(starlark.IterableMapping); ok {
		b, ok := y.(starlark.IterableMapping)
		if !ok || starlark.Len(a) != starlark.Len(b) {
			return false, nil
		}
		for _, item := range a.Items() {
			other, found, _ := b.Get(item[0])
			if !found {
				return false, nil
			}
			if same, err := equal(item[1], other, depth-1); !same {
				return false, err
			}
		}
		return true, nil
	}
	if a, ok := x.(*starlark.List); ok {
		b, ok := y.(*starlark.List)
		if !ok || a.Len() != b.Len() {
			return false, nil
		}
		for i := range a.Len() {
			if same, err := equal(a.Index(i), b.Index(i), depth-1); !same {
				return false, err
			}
		}
		return true, nil
	}
	return starlark.Equal(alike(x, y))
}

func contains(container, x starlark.Value) (bool, error) {
	switch container := container.(type) {
	case Opaque:
		if x == starlark.String(opaqueField) {
			return true, nil
		}
	case *starlark.List, starlark.Tuple, *starlark.Set:
		for elem := range starlark.Elements(container.(starlark.Iterable)) {
			if same, err := equal(elem, x, value.MaxDepth); same || err != nil {
				return same, err
			}
		}
		return false, nil
	}
	found, err := starlark.Binary(syntax.IN, x, container)
	if err != nil || IsOpaque(x) {
		return false, mismatch(syntax.IN, x, container)
	}
	return bool(found.Truth()), nil
}

func ordered(op syntax.Token, x, y starlark.Value) (bool, error) {
	if a, ok := x.(starlark.String); ok {
		if b, ok := y.(starlark.String); ok {
			return Satisfies(op, CompareText([]byte(a), []byte(b))), nil
		}
	}
	a, b := alike(x, y)
	holds, err := starlark.Compare(op, a, b)
	if err != nil {
		return false, mismatch(op, x, y)
	}
	return holds, nil
}

// CompareText orders by bytes, but for the Z of two instants, which would put 10:00:00Z after 10:00:00.5Z.
func CompareText(a, b []byte) int {
	if isInstant(a) && isInstant(b) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return bytes.Compare(a, b)
}

func isInstant(text []byte) bool {
	return len(text) >= len("2006-01-02T15:04:05Z") && text[len("2006-01-02")] == 'T' && text[len(text)-1] == 'Z'
}

// Satisfies reads the result of a three-way comparison.
func Satisfies(op syntax.Token, order int) bool {
	switch op {
	case syntax.EQL:
		return order == 0
	case syntax.NEQ:
		return order != 0
	case syntax.LT:
		return order < 0
	case syntax.LE:
		return order <= 0
	case syntax.GT:
		return order > 0
	}
	return order >= 0
}
