package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// snapshot is an opened snapshot, and what its views share.
type snapshot struct {
	b       *browser
	sp      *savepoint.Savepoint
	newer   *snapshot             // nil if there is nothing to compare with
	checker *redistribute.Checker // nil if there is no new job
	census  *census
	// side follows the breadcrumbs that lead into the newer of two snapshots.
	side string
	// depth is the height of the stack with the snapshot's first view on top.
	depth int
	// kept are the views that hold their results and choices when they are closed, by their key.
	kept map[string]view
}

func newSnapshot(ctx context.Context, b *browser, location string) (*snapshot, error) {
	sp, err := b.options.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	return &snapshot{b: b, sp: sp, census: newCensus(b, sp), kept: map[string]view{}}, nil
}

// openSnapshot also opens what the snapshot is compared with.
func openSnapshot(ctx context.Context, b *browser, location, newer string) (*snapshot, error) {
	s, err := newSnapshot(ctx, b, location)
	if err != nil {
		return nil, err
	}
	if newer != "" {
		if s.newer, err = newSnapshot(ctx, b, newer); err != nil {
			return nil, err
		}
		s.newer.side = " (newer)"
	}
	if b.options.NewChecker != nil {
		if s.checker, err = b.options.NewChecker(ctx, s.sp); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// enter shows the operators, and over them the view that the command line asked for.
func (s *snapshot) enter() {
	s.b.push(newOperatorsView(s))
	s.b.snapshot, s.depth = s, len(s.b.stack)
	switch {
	case s.checker != nil:
		dispatch("u", s.bindings())
	case s.newer != nil:
		dispatch("d", s.bindings())
	}
}

func (s *snapshot) bindings() []binding {
	goTo := func(key, label, help string, build func(*snapshot) view) binding {
		return bind(key, label, help, func() {
			if s.kept[key] == nil {
				s.kept[key] = build(s)
			}
			if at := slices.Index(s.b.stack, s.kept[key]); at >= 0 {
				s.b.popTo(at + 1)
				return
			}
			if rescale, ok := s.kept[key].(*rescaleView); ok {
				rescale.aim(s.selectedOperator())
			}
			s.b.push(s.kept[key])
		})
	}
	uids := goTo("u", "uids", "match the operators with those of the new job (--against)", newMatchView)
	if s.checker == nil {
		uids.label, uids.do = "", func() {
			s.b.say("To match operators with a new job, start with: " + s.command("browse", "--against", "NEW"))
		}
	}
	diff := goTo("d", "diff", "show what changed in a second snapshot", newDiffView)
	if s.newer == nil {
		diff.label, diff.do = "", func() { s.b.say("To compare with a later snapshot, start with: " + s.command("browse", "NEWER")) }
	}
	return []binding{
		bind("o", "operators", "go back to the operators", func() { s.b.popTo(s.depth) }),
		goTo("r", "rescale", "try another parallelism", newRescaleView),
		goTo("f", "findings", "show what lint and verify find", newFindingsView),
		uids, diff,
	}
}

// command is a command line on this snapshot.
func (s *snapshot) command(verb string, args ...string) string {
	words := append([]string{"stateinspect", verb, s.path()}, args...)
	for _, flag := range s.b.options.Flags {
		words = append(words, storage.Redact(flag))
	}
	for i, word := range words {
		if words[i] = report.ShellQuote(word); report.Escape(word) != word { // Pasted, a control character would reach the terminal.
			words[i] = "$'" + report.Escape(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(word)) + "'"
		}
	}
	return strings.Join(words, " ")
}

// path is the snapshot's directory, fit to be shown.
func (s *snapshot) path() string { return storage.Redact(s.sp.Dir) }

// copyCommand binds the key that copies the command which prints what a view shows.
func (s *snapshot) copyCommand(verb string, args func() []string) binding {
	return bind("Y", "command", "copy the command that prints this", func() {
		command := s.command(verb, args()...)
		s.b.copy(command, "Copied: "+command)
	})
}

// operatorArgs selects an operator on the command line, or all if it is nil.
func operatorArgs(op *savepoint.Operator) []string {
	if op == nil {
		return nil
	}
	return []string{"--operator", operatorName(op)}
}

// operatorName finds the operator with no help from --names, since a uid does so by its hash.
func operatorName(op *savepoint.Operator) string {
	if savepoint.IDOf(op.UID) == op.ID {
		return op.UID
	}
	return op.ID.String()
}

// jumpTo opens the closest view of a place that a finding names.
func (s *snapshot) jumpTo(at report.Location) {
	op, err := s.sp.Operator(at.Operator)
	switch {
	case at.Operator == "":
		s.b.say("This concerns the snapshot as a whole.")
	case err != nil:
		s.b.complain(err)
	case at.State == "" && at.KeyGroup == nil && at.Key == "":
		s.b.push(newStatesView(s, op))
	default:
		s.b.push(newRowsView(s, selection{op: op, state: at.State, keyGroup: at.KeyGroup, key: at.Key}))
	}
}

// selectedOperator is the operator that the user last looked at, or nil.
func (s *snapshot) selectedOperator() *savepoint.Operator {
	for _, v := range slices.Backward(s.b.stack) {
		if states, ok := v.(*statesView); ok && states.s == s {
			return states.op
		}
	}
	op, _ := s.b.stack[s.depth-1].(*operatorsView).current()
	return op
}
