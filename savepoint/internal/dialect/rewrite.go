package dialect

import (
	"reflect"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Starlark lets no type compare itself with another, and its errors have no types. So the syntax
// tree is rewritten to call helpers, under names that no source text can spell.

// replaceAll passes every expression below root through replace, outermost first.
func replaceAll(root syntax.Node, replace func(syntax.Expr) syntax.Expr) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			return false
		}
		for _, slot := range reflect.ValueOf(node).Elem().Fields() {
			if !slot.CanSet() {
				continue
			}
			switch child := slot.Addr().Interface().(type) {
			case *syntax.Expr:
				*child = replace(*child)
			case *[]syntax.Expr:
				for i := range *child {
					(*child)[i] = replace((*child)[i])
				}
			}
		}
		return true
	})
}

func callHelper(name string, at syntax.Position, args ...syntax.Expr) syntax.Expr {
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: name}, Lparen: at, Args: args, Rparen: at}
}

func number(n int) syntax.Expr { return &syntax.Literal{Token: syntax.INT, Value: int64(n)} }

func lookUp(helper string, dot *syntax.DotExpr) syntax.Expr {
	return callHelper(helper, dot.Dot, dot.X, &syntax.Literal{Token: syntax.STRING, Value: dot.Name.Name})
}

// routeOperator sends a binary operator through operate.
func routeOperator(expr syntax.Expr) syntax.Expr {
	const keywordArgument = syntax.EQ
	if e, ok := expr.(*syntax.BinaryExpr); ok && e.Op != syntax.AND && e.Op != syntax.OR && e.Op != keywordArgument {
		return callHelper("$operate", e.OpPos, number(int(e.Op)), e.X, e.Y)
	}
	return expr
}

// Function compiles a resolved expression into a function without parameters, in which each operation that
// depends on a type reports a [Misfit]. A name for which numberOf returns true is fetched from load when it is reached.
func Function(expr syntax.Expr, numberOf func(syntax.Expr) (int, bool), load func(*starlark.Thread, int) (starlark.Value, error)) (starlark.Value, error) {
	lambda := &syntax.LambdaExpr{Body: expr}
	replaceAll(lambda, func(expr syntax.Expr) syntax.Expr {
		if n, ok := numberOf(expr); ok {
			return callHelper("$load", syntax.Start(expr), number(n))
		}
		return guard(expr)
	})
	names := Builtins()
	names["$load"] = newHelper("$load", func(thread *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return load(thread, int(smallInt(args[0])))
	})
	return starlark.EvalExprOptions(Syntax, new(starlark.Thread), lambda, names)
}

func guard(expr syntax.Expr) syntax.Expr {
	switch e := expr.(type) {
	case *syntax.CallExpr:
		if dot, ok := e.Fn.(*syntax.DotExpr); ok {
			e.Fn = lookUp("$method", dot)
		}
	case *syntax.DotExpr:
		return lookUp("$attribute", e)
	case *syntax.IndexExpr:
		return callHelper("$element", e.Lbrack, e.X, e.Y)
	case *syntax.UnaryExpr:
		if e.Op == syntax.MINUS {
			return callHelper("$operate", e.OpPos, number(int(e.Op)), number(0), e.X)
		}
	case *syntax.SliceExpr:
		e.X = callHelper("$sliceable", e.Lbrack, e.X)
	case *syntax.Comprehension:
		for _, clause := range e.Clauses {
			if loop, ok := clause.(*syntax.ForClause); ok {
				loop.X = callHelper("$iterable", loop.In, loop.X)
			}
		}
	}
	return routeOperator(expr)
}
