package dialect

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Updater is a mapping that has a cheaper copy than a dict.
type Updater interface {
	// Updated returns a copy with some entries replaced, or nil if that would be no cheaper.
	Updated(entries []starlark.Tuple) starlark.Value
}

const updatedHelper = "$updated"

// updated stands in for dict.
func updated(dict *starlark.Builtin) *starlark.Builtin {
	return starlark.NewBuiltin("dict", func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if len(args) == 1 {
			if from, ok := args[0].(Updater); ok {
				if result := from.Updated(kwargs); result != nil {
					return result, nil
				}
			}
		}
		return dict.CallInternal(thread, args, kwargs)
	})
}

// routeReturnedDicts spares the dict in "return dict(row, value = …)", where the script cannot tell: in a function that it never calls itself.
func routeReturnedDicts(file *syntax.File) {
	mentions, dictCalls := map[string]int{}, 0
	syntax.Walk(file, func(node syntax.Node) bool {
		if name, ok := node.(*syntax.Ident); ok {
			mentions[name.Name]++
		} else if dictCall(node) != nil {
			dictCalls++
		}
		return true
	})
	for _, statement := range file.Stmts {
		if def, ok := statement.(*syntax.DefStmt); ok && mentions[def.Name.Name] == 1 && mentions["dict"] == dictCalls {
			syntax.Walk(def, func(node syntax.Node) bool {
				if returned, ok := node.(*syntax.ReturnStmt); ok {
					routeDict(returned.Result)
				}
				inner, isFunction := node.(*syntax.DefStmt)
				return !isFunction || inner == def
			})
		}
	}
}

func routeDict(expr syntax.Expr) {
	if call := dictCall(expr); call != nil {
		call.Fn = &syntax.Ident{NamePos: syntax.Start(call), Name: updatedHelper}
		for _, argument := range call.Args {
			if keyword, ok := argument.(*syntax.BinaryExpr); ok && keyword.Op == syntax.EQ {
				routeDict(keyword.Y)
			}
		}
	}
}

func dictCall(node syntax.Node) *syntax.CallExpr {
	if call, ok := node.(*syntax.CallExpr); ok {
		if name, ok := call.Fn.(*syntax.Ident); ok && name.Name == "dict" {
			return call
		}
	}
	return nil
}
