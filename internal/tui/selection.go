package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/filter"
)

// selection is some rows, in terms that the command line has too. Each field that is set narrows it.
type selection struct {
	op          *savepoint.Operator
	state       string
	coordinator bool // the state that has no name
	key         string
	keyGroup    *int
	where       string
	filter      *filter.Filter // where, compiled
}

func selectState(state *savepoint.State) selection {
	return selection{op: state.Operator, state: state.Name, coordinator: state.Kind == savepoint.KindCoordinator}
}

func (sel selection) stateName() string {
	if sel.coordinator {
		return savepoint.KindCoordinator.String()
	}
	return sel.state
}

// place is the narrowest thing that the selection names.
func (sel selection) place() string {
	switch {
	case sel.key != "":
		return sel.key
	case sel.keyGroup != nil:
		return fmt.Sprintf("key group %d", *sel.keyGroup)
	}
	return cmp.Or(sel.stateName(), "rows")
}

func (sel selection) query(ctx context.Context, sp *savepoint.Savepoint) savepoint.Query {
	q := savepoint.Query{State: sel.state}
	if sel.op != nil {
		q.Operator = sel.op.ID.String()
	}
	if sel.coordinator {
		q.States = func(state *savepoint.State) bool { return state.Kind == savepoint.KindCoordinator }
	}
	if sel.key != "" {
		q.Keys = []string{sel.key}
	}
	if sel.keyGroup != nil {
		q.KeyGroups = &keygroup.Range{First: *sel.keyGroup, Last: *sel.keyGroup}
	}
	if sel.filter != nil {
		q = sel.filter.Apply(ctx, sp, q)
	}
	return q
}

// args are the flags that make dump print the selection.
func (sel selection) args() []string {
	args := operatorArgs(sel.op)
	if sel.state != "" {
		args = append(args, "--state", sel.state)
	}
	if sel.key != "" {
		args = append(args, "--key", sel.key)
	}
	var terms []string
	if sel.coordinator {
		terms = append(terms, `kind == "coordinator"`)
	}
	if sel.keyGroup != nil {
		terms = append(terms, fmt.Sprintf("key_group == %d", *sel.keyGroup))
	}
	if sel.where != "" && terms != nil {
		terms = append(terms, "("+sel.where+")")
	} else if sel.where != "" {
		terms = append(terms, sel.where)
	}
	if terms != nil {
		args = append(args, "--where", strings.Join(terms, " and "))
	}
	return args
}

// jumpBinding binds the key that opens the rows of a key or key group within a selection.
func (s *snapshot) jumpBinding(within selection) binding {
	return bind(":", "go to key", "go to a key, or with # to a key group", func() {
		s.b.ask("key:", "", "A key as dump prints it, or #17 for key group 17.", func(answer string) error {
			sel := selection{op: within.op, state: within.state, coordinator: within.coordinator, key: answer}
			if digits, marked := strings.CutPrefix(answer, "#"); marked {
				group, err := strconv.Atoi(strings.TrimSpace(digits))
				if count := s.keyGroups(sel.op); err != nil || group < 0 || group >= count {
					return fmt.Errorf("key groups run from #0 to #%d. Put a key that starts with # in quotes", count-1)
				}
				sel.key, sel.keyGroup = "", &group
			} else if answer == "" {
				return errors.New(`type a key; the empty string is ""`)
			}
			s.b.push(newRowsView(s, sel))
			return nil
		})
	})
}

// keyGroups is the max parallelism of an operator, or the highest of all if it is nil.
func (s *snapshot) keyGroups(of *savepoint.Operator) (count int) {
	for _, op := range s.sp.Operators {
		if of == nil || of == op {
			count = max(count, op.MaxParallelism)
		}
	}
	return count
}
