package filter

import (
	"cmp"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// An integer computes a term's whole number, and answers yes if it could. Another type, an overflow or a division by zero is left to Starlark.
type integer func(*evaluator) (int64, answer)

// comparingIntegers returns nil unless both sides are made of whole numbers, fields, len, and the operators + - * // %.
func comparingIntegers(left syntax.Expr, op syntax.Token, right syntax.Expr) *shortcut {
	order := combine(left, right, func(x, y int64) (int64, bool) { return int64(cmp.Compare(x, y)), true })
	if order == nil {
		return nil
	}
	return &shortcut{try: func(e *evaluator) answer {
		n, known := order(e)
		if known != yes {
			return known
		}
		return answerOf(dialect.Satisfies(op, int(n)))
	}}
}

func integerOf(expr syntax.Expr) integer {
	switch e := expr.(type) {
	case *syntax.ParenExpr:
		return integerOf(e.X)
	case *syntax.BinaryExpr:
		return combine(e.X, e.Y, arithmetic[e.Op])
	case *syntax.CallExpr:
		if name, ok := e.Fn.(*syntax.Ident); ok && name.Name == "len" && len(e.Args) == 1 {
			return measuring(e.Args[0], length)
		}
	}
	if literal, ok := constant(expr).(starlark.Int); ok {
		n, fits := literal.Int64()
		return func(*evaluator) (int64, answer) { return n, surely(fits) }
	}
	return measuring(expr, value.Value.Int)
}

func surely(known bool) answer {
	if known {
		return yes
	}
	return unsure
}

func measuring(expr syntax.Expr, measure func(value.Value) (int64, bool)) integer {
	p := pathOf(expr)
	if p == nil {
		return nil
	}
	return func(e *evaluator) (int64, answer) {
		v, found := p.find(e)
		if found != yes {
			return 0, found
		}
		n, ok := measure(v)
		return n, surely(ok)
	}
}

func length(v value.Value) (int64, bool) {
	if text, _ := v.Text(); v.Kind() == value.String {
		return int64(len(text)), true
	}
	return int64(v.Len()), v.Kind() == value.List || v.Kind() == value.Map
}

func combine(left, right syntax.Expr, operate func(x, y int64) (int64, bool)) integer {
	if operate == nil {
		return nil
	}
	first, second := integerOf(left), integerOf(right)
	if first == nil || second == nil {
		return nil
	}
	return func(e *evaluator) (int64, answer) {
		x, known := first(e)
		if known != yes {
			return 0, known
		}
		y, known := second(e)
		if known != yes {
			return 0, known
		}
		n, ok := operate(x, y)
		return n, surely(ok)
	}
}

// Starlark rounds a quotient down and Go towards zero, which is the same only without a sign.
var arithmetic = map[syntax.Token]func(x, y int64) (result int64, ok bool){
	syntax.PLUS:       func(x, y int64) (int64, bool) { return x + y, (x+y > x) == (y > 0) },
	syntax.MINUS:      func(x, y int64) (int64, bool) { return x - y, (x-y < x) == (y > 0) },
	syntax.STAR:       func(x, y int64) (int64, bool) { return x * y, math.Abs(float64(x)*float64(y)) < 1<<62 },
	syntax.SLASHSLASH: func(x, y int64) (int64, bool) { return x / max(y, 1), x >= 0 && y > 0 },
	syntax.PERCENT:    func(x, y int64) (int64, bool) { return x % max(y, 1), x >= 0 && y > 0 },
}
