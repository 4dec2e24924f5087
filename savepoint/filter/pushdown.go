package filter

import (
	"context"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Apply returns the query for those rows of q that match. It does not read the operators, states,
// subtasks, key groups and keys that the expression rules out.
func (f *Filter) Apply(ctx context.Context, sp *savepoint.Savepoint, q savepoint.Query) savepoint.Query {
	states, handles, tests := q.States, q.Handles, q.Filter
	q.States = func(state *savepoint.State) bool {
		return (states == nil || states(state)) && f.newEvaluator().mayMatch(stateScope(state))
	}
	q.Handles = func(h *savepoint.Handle) bool {
		return (handles == nil || handles(h)) && f.newEvaluator().mayMatch(scope{operator: h.Operator, handle: h})
	}
	if q.Filter = f.NewTest; tests != nil {
		q.Filter = func() func(*savepoint.Row) (bool, error) { return both(tests(), f.NewTest()) }
	}
	if groups := f.keyGroups(sp); groups != nil {
		if q.KeyGroups != nil {
			*groups = groups.Intersect(*q.KeyGroups)
		}
		q.KeyGroups = groups
	}
	if q.Keys == nil {
		q.Keys = f.keys(ctx, sp, &q)
	}
	return q
}

func both(first, second func(*savepoint.Row) (bool, error)) func(*savepoint.Row) (bool, error) {
	return func(row *savepoint.Row) (bool, error) {
		if ok, err := first(row); !ok || err != nil {
			return false, err
		}
		return second(row)
	}
}

func (e *evaluator) mayMatch(s scope) bool {
	e.enter(s)
	return e.foresee(e.filter.root)&mayHold != 0
}

// keyGroups returns a range that holds every match, or nil.
func (f *Filter) keyGroups(sp *savepoint.Savepoint) *keygroup.Range {
	e := f.newEvaluator()
	mayMatch := func(group int) bool { return e.mayMatch(scope{keyGroup: &group}) }
	if !f.reads[fieldKeyGroup] || mayMatch(-1) {
		return nil
	}
	var groups keygroup.Range
	for _, op := range sp.Operators {
		groups.Last = max(groups.Last, op.MaxParallelism-1)
	}
	for groups.First < groups.Last && !mayMatch(groups.First) {
		groups.First++
	}
	for groups.First < groups.Last && !mayMatch(groups.Last) {
		groups.Last--
	}
	return &groups
}

// keys returns keys that every match has one of, or nil.
func (f *Filter) keys(ctx context.Context, sp *savepoint.Savepoint, q *savepoint.Query) []string {
	if !f.reads[fieldKey] {
		return nil
	}
	operators := sp.Operators
	if op, err := sp.Operator(q.Operator); err == nil {
		operators = []*savepoint.Operator{op}
	}
	var keys []string
	for _, op := range operators {
		if !slices.ContainsFunc(op.Handles, q.Handles) {
			continue
		}
		states, err := op.States(ctx)
		if err != nil {
			return nil // The scan reports it.
		}
		for _, state := range states {
			if q.Selects(state) {
				found, pinned := f.root.spellings(state.Key, nil)
				if !pinned {
					return nil
				}
				keys = append(keys, found...)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// spellings returns the JSON of each value that the condition allows at a path into the key.
func (c *condition) spellings(shape *value.Shape, path []string) (texts []string, pinned bool) {
	const most = 4096
	if shape == nil {
		return nil, false
	}
	constants, pinned := c.pins(path)
	if pinned {
		for _, constant := range constants {
			text, sure := spell(constant, shape)
			if !sure {
				return nil, false
			} else if text != "" {
				texts = append(texts, text)
			}
		}
		return texts, true
	}
	if shape.Kind != value.Record || len(shape.Fields) == 0 {
		return nil, false
	}
	texts = []string{"{"}
	for _, variant := range shape.Variants {
		if len(variant.Fields) == 0 || variant.Fields[0].Name != "$kind" {
			return nil, false
		}
		texts = []string{"{", `{"$kind":"-U",`, `{"$kind":"+U",`, `{"$kind":"-D",`}
	}
	for i, field := range shape.Fields {
		choices, pinned := c.spellings(field.Shape, append(slices.Clip(path), field.Name))
		if !pinned || len(texts)*len(choices) > most {
			return nil, false
		}
		name, after := string(value.AppendQuoted(nil, []byte(field.Name))), ","
		if i == len(shape.Fields)-1 {
			after = "}"
		}
		var longer []string
		for _, text := range texts {
			for _, choice := range choices {
				longer = append(longer, text+name+":"+choice+after)
			}
		}
		texts = longer
	}
	return texts, true
}

// pins returns constants that a path into the key must equal one of, for the condition to hold.
func (c *condition) pins(path []string) (constants []starlark.Value, pinned bool) {
	if c.term != nil {
		if s := c.term.shortcut; s != nil && s.only != nil && s.path.root == fieldKey && slices.Equal(s.path.names, path) {
			return s.only, true
		}
		return nil, false
	}
	if c.op == syntax.NOT {
		return nil, false
	}
	left, leftPinned := c.left.pins(path)
	right, rightPinned := c.right.pins(path)
	switch {
	case c.op == syntax.OR:
		return slices.Concat(left, right), leftPinned && rightPinned
	case leftPinned:
		return left, true
	}
	return right, rightPinned
}

// spell returns the JSON of the one value of a shape that equals constant, or "" if none does.
// It is not sure of types such as decimals, where several do.
func spell(constant starlark.Value, shape *value.Shape) (text string, sure bool) {
	hasOpaque := shape.Contains(func(s *value.Shape) bool { return s.Kind == value.Opaque || s.Kind == value.Union })
	if hasOpaque || !shape.IsText() && shape.Kind != value.Int && shape.Kind != value.Record {
		return "", false
	}
	switch constant := constant.(type) {
	case starlark.String:
		if shape.IsText() {
			text = string(value.AppendQuoted(nil, []byte(constant)))
		}
	case starlark.Int:
		if n, ok := constant.Int64(); ok && shape.Kind == value.Int && n<<(64-shape.Bits)>>(64-shape.Bits) == n {
			text = constant.String()
		}
	default:
		return "", false
	}
	return text, true
}
