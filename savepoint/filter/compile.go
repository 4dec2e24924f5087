package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
)

// A condition is an and, an or, a not, or a term.
type condition struct {
	op          syntax.Token
	left, right *condition
	term        *term
}

// A term is a part of the expression that Starlark evaluates, unless a shortcut knows the result.
type term struct {
	index    int
	function starlark.Value
	shortcut *shortcut
}

func compile(text string, strict bool) (*Filter, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, errors.New(`the expression is empty. Write one such as state == "cart" and value.cents > 100`)
	}
	expr, err := dialect.Syntax.ParseExpr("", text, 0)
	if err != nil {
		return nil, explainSyntax(err)
	}
	builtins := dialect.Builtins()
	known := func(name string) bool { return builtins.Has(name) || slices.Contains(fieldNames[:], name) }
	if _, err := resolve.ExprOptions(dialect.Syntax, expr, known, starlark.Universe.Has); err != nil {
		return nil, explainSyntax(err)
	}
	f := &Filter{strict: strict}
	if f.root, err = f.compileCondition(expr); err != nil {
		return nil, err
	}
	// What fails before it reads any field would fail on every row.
	if _, err := f.newEvaluator().holds(f.root); err != nil && !errors.Is(err, errUnknown) {
		return nil, err
	}
	return f, nil
}

func explainSyntax(err error) error {
	if list, ok := errors.AsType[resolve.ErrorList](err); ok {
		if name, undefined := strings.CutPrefix(list[0].Msg, "undefined: "); undefined {
			name, _, _ = strings.Cut(name, " ")
			return fmt.Errorf("a row has no field %q. Its fields are %s; a string needs quotes", name, strings.Join(fieldNames[:], ", "))
		}
		err = syntax.Error(list[0])
	}
	if at, ok := errors.AsType[syntax.Error](err); ok {
		return fmt.Errorf("column %d: %s. The operators are ==, !=, <, <=, >, >=, in, and, or, not", at.Pos.Col, at.Msg)
	}
	return err
}

func (f *Filter) compileCondition(expr syntax.Expr) (c *condition, err error) {
	switch e := expr.(type) {
	case *syntax.ParenExpr:
		return f.compileCondition(e.X)
	case *syntax.UnaryExpr:
		if e.Op == syntax.NOT {
			c = &condition{op: e.Op}
			c.left, err = f.compileCondition(e.X)
			return c, err
		}
	case *syntax.BinaryExpr:
		if e.Op == syntax.AND || e.Op == syntax.OR {
			c = &condition{op: e.Op}
			if c.left, err = f.compileCondition(e.X); err == nil {
				c.right, err = f.compileCondition(e.Y)
			}
			return c, err
		}
	case *syntax.TupleExpr:
		return nil, errors.New(`conditions are joined with "and" or "or", not with a comma`)
	}
	t := &term{index: len(f.terms), shortcut: shortcutFor(expr)}
	f.terms = append(f.terms, t)
	t.function, err = dialect.Function(expr, f.noteRead, loadField)
	return &condition{term: t}, err
}

// noteRead returns the number of the field that expr names, and notes that the filter reads it.
func (f *Filter) noteRead(expr syntax.Expr) (int, bool) {
	which, ok := fieldOf(expr)
	if ok {
		f.reads[which] = true
	}
	return int(which), ok
}

func loadField(thread *starlark.Thread, which int) (starlark.Value, error) {
	e := thread.Local(evaluatorKey).(*evaluator)
	v, err := e.field(field(which))
	return dialect.View(v, &e.peeked), err
}

// fieldOf returns the row's field that expr names, unless a local variable hides it.
func fieldOf(expr syntax.Expr) (field, bool) {
	if id, ok := expr.(*syntax.Ident); ok {
		if binding, ok := id.Binding.(*resolve.Binding); ok && binding.Scope == resolve.Predeclared {
			i := slices.Index(fieldNames[:], id.Name)
			return field(i), i >= 0
		}
	}
	return 0, false
}
