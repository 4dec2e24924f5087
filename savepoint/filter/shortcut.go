package filter

import (
	"bytes"
	"cmp"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// A shortcut answers the common kinds of term, a field against constants or a sum of whole numbers, with no interpreter and no
// allocation. What it is not sure of it leaves to Starlark.
type shortcut struct {
	try func(*evaluator) answer
	// only holds the constants that the field at path must equal one of, if that is the test.
	path *fieldPath
	only []starlark.Value
}

// fieldPath is a row's field, and a chain of names that starts there.
type fieldPath struct {
	root  field
	names []string
}

type answer uint8

const (
	unsure answer = iota
	yes
	no
	unfit
)

func answerOf(holds bool) answer {
	if holds {
		return yes
	}
	return no
}

// find answers yes with a value that is not opaque.
func (p *fieldPath) find(e *evaluator) (value.Value, answer) {
	v, err := e.field(p.root)
	if err == errAbsent[p.root] { //nolint:errorlint // It is never wrapped.
		return v, unfit
	} else if err != nil {
		return v, unsure
	}
	for _, name := range p.names {
		child := v.Field(name)
		switch {
		case v.Kind() == value.Opaque:
			return v, unsure
		case child.Kind() == value.Missing || !dialect.IsObject(v):
			return v, unfit
		}
		v = child
	}
	return v, surely(v.Kind() != value.Opaque)
}

var mirrored = map[syntax.Token]syntax.Token{
	syntax.EQL: syntax.EQL, syntax.NEQ: syntax.NEQ, syntax.LT: syntax.GT, syntax.LE: syntax.GE, syntax.GT: syntax.LT, syntax.GE: syntax.LE,
}

var textMethods = map[string]func(text, part []byte) bool{"startswith": bytes.HasPrefix, "endswith": bytes.HasSuffix}

func shortcutFor(expr syntax.Expr) *shortcut {
	switch e := expr.(type) {
	case *syntax.CallExpr:
		if method, ok := e.Fn.(*syntax.DotExpr); ok && len(e.Args) == 1 && textMethods[method.Name.Name] != nil {
			return onText(method.X, constant(e.Args[0]), textMethods[method.Name.Name])
		}
	case *syntax.BinaryExpr:
		left, right := constant(e.X), constant(e.Y)
		flipped, compares := mirrored[e.Op]
		switch {
		case compares:
			return cmp.Or(comparing(e.X, e.Op, right), comparing(e.Y, flipped, left), comparingIntegers(e.X, e.Op, e.Y))
		case e.Op != syntax.IN && e.Op != syntax.NOT_IN:
		case right != nil:
			return among(e.X, right, e.Op == syntax.IN)
		default:
			return onText(e.Y, left, func(text, part []byte) bool { return bytes.Contains(text, part) == (e.Op == syntax.IN) })
		}
	}
	return nil
}

// constant returns the value of a literal, or of a list of them, and nil for anything else.
func constant(expr syntax.Expr) starlark.Value {
	literal := true
	syntax.Walk(expr, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.Literal, *syntax.ListExpr, *syntax.TupleExpr, *syntax.ParenExpr, *syntax.UnaryExpr:
		case *syntax.Ident:
			literal = literal && (node.Name == "None" || node.Name == "True" || node.Name == "False" || dialect.JSONLiterals.Has(node.Name))
		default:
			literal = false
		}
		return literal
	})
	if unary, ok := expr.(*syntax.UnaryExpr); !literal || ok && unary.Op != syntax.MINUS {
		return nil
	}
	v, _ := starlark.EvalExprOptions(dialect.Syntax, new(starlark.Thread), expr, dialect.JSONLiterals) // The term reports any error.
	return v
}

// pathOf returns nil for any other expression.
func pathOf(expr syntax.Expr) *fieldPath {
	var parent syntax.Expr
	var name string
	switch e := expr.(type) {
	case *syntax.DotExpr:
		parent, name = e.X, e.Name.Name
	case *syntax.IndexExpr:
		text, ok := constant(e.Y).(starlark.String)
		if !ok {
			return nil
		}
		parent, name = e.X, string(text)
	default:
		if root, ok := fieldOf(expr); ok {
			return &fieldPath{root: root}
		}
		return nil
	}
	p := pathOf(parent)
	if p != nil {
		p.names = append(p.names, name)
	}
	return p
}

// on returns nil unless expr is a path.
func on(expr syntax.Expr, test func(value.Value) answer) *shortcut {
	p := pathOf(expr)
	if p == nil {
		return nil
	}
	return &shortcut{path: p, try: func(e *evaluator) answer {
		v, found := p.find(e)
		if found != yes {
			return found
		}
		return test(v)
	}}
}

func onText(expr syntax.Expr, operand starlark.Value, test func(text, part []byte) bool) *shortcut {
	text, ok := operand.(starlark.String)
	if !ok {
		return nil
	}
	part := []byte(text)
	return on(expr, func(v value.Value) answer {
		if text, _ := v.Text(); v.Kind() == value.String {
			return answerOf(test(text, part))
		}
		return unsure
	})
}

func comparing(expr syntax.Expr, op syntax.Token, operand starlark.Value) *shortcut {
	compare := comparer(operand)
	if compare == nil {
		return nil
	}
	equality := op == syntax.EQL || op == syntax.NEQ
	_, isText := operand.(starlark.String)
	if !equality && !isText && !dialect.IsNumber(operand) {
		return nil
	}
	s := on(expr, func(v value.Value) answer {
		switch order, related := compare(v); {
		case related == yes:
			return answerOf(dialect.Satisfies(op, order))
		case related == unsure:
			return unsure
		case equality:
			return answerOf(op == syntax.NEQ)
		}
		return unfit
	})
	if s != nil && op == syntax.EQL {
		s.only = []starlark.Value{operand}
	}
	return s
}

// comparer returns a function that orders a value against operand, and says whether their types are related.
func comparer(operand starlark.Value) func(value.Value) (order int, related answer) {
	switch operand := operand.(type) {
	case starlark.NoneType:
		return func(v value.Value) (int, answer) { return 0, answerOf(v.Kind() == value.Null) }
	case starlark.Bool:
		return func(v value.Value) (int, answer) {
			b, ok := v.Bool()
			return 0, answerOf(ok && b == bool(operand))
		}
	case starlark.String:
		other := []byte(operand)
		return func(v value.Value) (int, answer) {
			switch text, _ := v.Text(); v.Kind() {
			case value.String:
				return dialect.CompareText(text, other), yes
			case value.Null, value.Bool, value.Int, value.List, value.Map, value.Record:
				return 0, no
			}
			return 0, unsure
		}
	case starlark.Int, starlark.Float:
		return numberComparer(operand)
	}
	return nil
}

func numberComparer(operand starlark.Value) func(value.Value) (int, answer) {
	const exactInFloat = 1 << 53
	var whole int64
	isWhole := starlark.AsInt(operand, &whole) == nil
	other, _ := starlark.AsFloat(operand)
	_, isFloat := operand.(starlark.Float)
	return func(v value.Value) (int, answer) {
		var f float64
		switch n, _ := v.Int(); v.Kind() {
		case value.Int:
			if isWhole {
				return cmp.Compare(n, whole), yes
			}
			if f = float64(n); math.Abs(f) >= exactInFloat {
				return 0, unsure
			}
		case value.Float:
			f = dialect.PrintedFloat(v)
		case value.Decimal:
			return 0, unsure
		default:
			return 0, no
		}
		if math.IsNaN(f) || !isFloat && math.Abs(other) >= exactInFloat {
			return 0, unsure
		}
		return cmp.Compare(f, other), yes
	}
}

// among tests for one of a list of strings and integers.
func among(expr syntax.Expr, list starlark.Value, wanted bool) *shortcut {
	elems, ok := list.(starlark.Iterable)
	if !ok {
		return nil
	}
	texts, numbers, all := map[string]bool{}, map[int64]bool{}, []starlark.Value{}
	for elem := range starlark.Elements(elems) {
		var n int64
		if text, ok := elem.(starlark.String); ok {
			texts[string(text)] = true
		} else if starlark.AsInt(elem, &n) == nil {
			numbers[n] = true
		} else {
			return nil
		}
		all = append(all, elem)
	}
	s := on(expr, func(v value.Value) answer {
		if n, ok := v.Int(); ok {
			return answerOf(numbers[n] == wanted)
		}
		if text, _ := v.Text(); v.Kind() == value.String {
			return answerOf(texts[string(text)] == wanted)
		}
		return unsure
	})
	if s != nil && wanted {
		s.only = all
	}
	return s
}
