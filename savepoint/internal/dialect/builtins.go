package dialect

import (
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// JSONLiterals lets values be written as in a row.
var JSONLiterals = starlark.StringDict{"true": starlark.True, "false": starlark.False, "null": starlark.None}

// Builtins returns the names that an expression or a script has beyond Starlark's own: true, false,
// null, decimal, and the helpers that compiled code calls.
func Builtins() starlark.StringDict {
	names := maps.Clone(JSONLiterals)
	for name, builtin := range starlark.Universe {
		if builtin, ok := builtin.(*starlark.Builtin); ok && name != "type" && name != "fail" && name != "print" {
			names[name] = guarded(builtin)
		}
	}
	names["decimal"] = guarded(starlark.NewBuiltin("decimal", makeDecimal))
	names[updatedHelper] = updated(names["dict"].(*starlark.Builtin))
	for name, helper := range helpers {
		names[name] = newHelper(name, helper)
	}
	return names
}

type helper func(*starlark.Thread, starlark.Tuple) (starlark.Value, error)

func newHelper(name string, run helper) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
		return run(thread, args)
	})
}

var helpers = map[string]helper{
	"$operate": func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return operate(syntax.Token(smallInt(args[0])), args[1], args[2])
	},
	"$attribute": func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return attribute(args[0], args[1].(starlark.String))
	},
	"$method": func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return method(args[0], args[1].(starlark.String))
	},
	"$element": func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return element(args[0], args[1])
	},
	"$iterable":  require[starlark.Iterable],
	"$sliceable": require[starlark.Sliceable],
}

func smallInt(v starlark.Value) int64 {
	n, _ := v.(starlark.Int).Int64()
	return n
}

func require[T starlark.Value](_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
	if _, ok := args[0].(T); !ok {
		return nil, lacks(args[0], "elements")
	}
	return args[0], nil
}

// lacks is the error for a part that x does not have, or does not show.
func lacks(x starlark.Value, what string) error {
	if IsOpaque(x) {
		return ErrOpaque
	}
	return Misfitf("a value of type %s has no %s", x.Type(), what)
}

// attribute finds a field, and never a method: value.count must not match every string.
func attribute(x starlark.Value, name starlark.String) (starlark.Value, error) {
	if mapping, ok := x.(starlark.Mapping); ok {
		if found, ok, _ := mapping.Get(name); ok {
			return found, nil
		}
	}
	return nil, lacks(x, "field "+name.String())
}

func method(x starlark.Value, name starlark.String) (starlark.Value, error) {
	if owner, ok := x.(starlark.HasAttrs); ok {
		found, _ := owner.Attr(string(name))
		if builtin, ok := found.(*starlark.Builtin); ok {
			return guarded(builtin), nil
		}
	}
	return nil, lacks(x, "method "+name.String())
}

func element(x, index starlark.Value) (starlark.Value, error) {
	switch x := x.(type) {
	case starlark.Mapping:
		if found, ok, err := x.Get(index); ok || IsOpaque(index) {
			return found, err
		}
	case Opaque:
		if found := x.shown(index); found != nil {
			return found, nil
		}
	case starlark.Indexable:
		if i, err := starlark.AsInt32(index); err == nil && -x.Len() <= i && i < x.Len() {
			return x.Index((i + x.Len()) % x.Len()), nil
		}
	}
	return nil, lacks(x, "element "+index.String())
}

// guarded makes a builtin refuse opaque values, take decimals for numbers, and call its failures misfits.
func guarded(builtin *starlark.Builtin) *starlark.Builtin {
	name := builtin.Name()
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if slices.ContainsFunc(args, IsOpaque) || name != "len" && slices.ContainsFunc(args, listsOpaque) || listsOpaque(builtin.Receiver()) {
			return nil, ErrOpaque
		}
		if len(args) == 1 {
			if d, ok := args[0].(Decimal); ok {
				if result := d.convert(name); result != nil {
					return result, nil
				}
			}
		}
		result, err := builtin.CallInternal(thread, args, kwargs)
		if _, fromCallback := err.(*starlark.EvalError); err != nil && !fromCallback && len(args) > 0 { //nolint:errorlint // Only the outermost error tells.
			return nil, Misfit(err.Error())
		}
		if name == "range" && err == nil && starlark.Len(result) > MaxSteps {
			return nil, fmt.Errorf("range: more than %d elements", MaxSteps)
		}
		return result, err
	})
}

func listsOpaque(x starlark.Value) bool {
	list, ok := x.(*starlark.List)
	if !ok {
		return false
	}
	lists, seen := []*starlark.List{list}, map[*starlark.List]bool{} // A script can put a list inside itself.
	for i := 0; i < len(lists); i++ {
		for at := range lists[i].Len() {
			switch elem := lists[i].Index(at).(type) {
			case Opaque:
				return true
			case *starlark.List:
				if !seen[elem] {
					lists, seen[elem] = append(lists, elem), true
				}
			}
		}
	}
	return false
}
