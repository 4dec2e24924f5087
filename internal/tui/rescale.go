package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// scale is what the user has asked for. A max parallelism of 0 keeps each operator's own.
type scale struct{ parallelism, maxParallelism int }

// outcome is the answer for one scale.
type outcome struct {
	scale
	distribution *redistribute.Distribution
	plan         *redistribute.Rescale
	suggestions  *redistribute.Suggestions
}

// rescaleView shows where one operator's state would land, and follows the keys.
type rescaleView struct {
	table[redistribute.Subtask]
	s      *snapshot
	op     *savepoint.Operator
	wanted scale

	scan       task
	rehashing  bool
	loaded     *redistribute.Distribution
	unreadable []error // the operators that loaded leaves out
	answer     outcome
	remarks    []string // what the command prints below the operator's table
	err        error
}

func newRescaleView(s *snapshot) view {
	return &rescaleView{table: table[redistribute.Subtask]{b: s.b}, s: s}
}

func (v *rescaleView) crumb() string { return "rescale" }
func (v *rescaleView) hide()         { v.scan.stop() }

func (v *rescaleView) activity() string {
	switch {
	case v.loaded == nil:
		return v.scan.activity("reading")
	case v.rehashing:
		return v.scan.activity("rehashing keys")
	}
	return ""
}

// aim turns to an operator. A parallelism that the user has set stays.
func (v *rescaleView) aim(op *savepoint.Operator) {
	if op == nil {
		return
	}
	if v.op == nil || v.wanted.parallelism == v.op.Parallelism {
		v.wanted.parallelism = op.Parallelism
	}
	v.op = op
	v.update()
}

func (v *rescaleView) show() {
	if v.op == nil {
		v.err = errors.New("there is no operator to rescale")
	} else if v.loaded != nil {
		v.follow()
	} else {
		v.load()
	}
}

// load leaves out the operators that are damaged, so that the others can still be planned.
func (v *rescaleView) load() {
	sp := v.s.sp
	v.scan.start(v.b, func(ctx context.Context, _ func(posted)) posted {
		loaded, err := redistribute.Load(ctx, sp)
		var unreadable []error
		if err != nil {
			whole := slices.DeleteFunc(slices.Clone(sp.Operators), func(op *savepoint.Operator) bool {
				_, err := redistribute.Load(ctx, sp, op)
				if err != nil {
					unreadable = append(unreadable, err)
				}
				return err != nil
			})
			loaded, err = redistribute.Load(ctx, sp, whole...)
		}
		return func() {
			if v.loaded, v.unreadable, v.err = loaded, unreadable, err; err == nil {
				v.follow()
			}
		}
	})
}

// follow works out the wanted scale. Keys that come meanwhile are answered together afterwards.
func (v *rescaleView) follow() {
	if v.loaded == nil || v.scan.running || v.answer.scale == v.wanted {
		return
	}
	next, loaded := outcome{scale: v.wanted}, v.loaded
	if v.rehashing = v.wanted.maxParallelism != v.answer.maxParallelism; !v.rehashing {
		next.distribution = v.answer.distribution
	}
	progress := follow(v.s.sp)
	fetch(v.b, &v.scan, func(ctx context.Context) (_ outcome, err error) {
		if next.distribution == nil {
			if next.distribution, err = loaded.Rehash(ctx, next.maxParallelism); err != nil {
				return outcome{scale: next.scale}, err
			}
		}
		if next.plan, err = next.distribution.Rescale(next.parallelism); err == nil {
			next.suggestions, _ = next.distribution.Suggest(next.parallelism) // Without keyed state there is nothing to rank.
		}
		return next, err
	}, func(answer outcome, err error) {
		v.answer, v.err = answer, err
		v.update()
		v.follow()
	})
	v.scan.progress = progress
}

// operator is the answer for the chosen operator.
func (v *rescaleView) operator() (redistribute.OperatorRescale, bool) {
	if v.answer.plan != nil {
		for _, op := range v.answer.plan.Operators {
			if op.ID == v.op.ID {
				return op, true
			}
		}
	}
	return redistribute.OperatorRescale{}, false
}

func (v *rescaleView) update() {
	op, _ := v.operator()
	subtasks := op.Table()
	v.remarks = subtasks.Notes
	v.setReport(subtasks, func(row int) (string, redistribute.Subtask, tone) {
		return strconv.Itoa(row), op.Subtasks[row], plain
	})
}

func (v *rescaleView) ask(wanted scale) {
	if v.loaded != nil && wanted.maxParallelism != v.wanted.maxParallelism {
		v.scan.stop()
	}
	v.wanted = wanted
	v.follow()
}

func (v *rescaleView) maxParallelism() int {
	return cmp.Or(v.wanted.maxParallelism, v.op.MaxParallelism)
}

func (v *rescaleView) setParallelism(n int) {
	v.ask(scale{min(max(n, 1), keygroup.UpperBound), v.wanted.maxParallelism})
}

func (v *rescaleView) setMaxParallelism(n int) {
	if n = min(max(n, 1), keygroup.UpperBound); n == v.op.MaxParallelism {
		n = 0
	}
	v.ask(scale{v.wanted.parallelism, n})
}

func (v *rescaleView) askNumber(question, typed string, set func(int)) {
	v.b.ask(question, typed, fmt.Sprintf("From 1 to %d.", keygroup.UpperBound), func(answer string) error {
		n, err := strconv.Atoi(answer)
		if err != nil || n < 1 || n > keygroup.UpperBound {
			return fmt.Errorf("give a number from 1 to %d", keygroup.UpperBound)
		}
		set(n)
		return nil
	})
}

// turn goes to another operator that has state.
func (v *rescaleView) turn(step int) {
	if v.answer.plan == nil {
		return
	}
	stored := map[savepoint.OperatorID]*savepoint.Operator{}
	for _, op := range v.s.sp.Operators {
		stored[op.ID] = op
	}
	var operators []*savepoint.Operator
	for _, planned := range v.answer.plan.Operators {
		if op := stored[planned.ID]; op.HasState() {
			operators = append(operators, op)
		}
	}
	if len(operators) > 0 {
		v.aim(operators[(slices.Index(operators, v.op)+step+2*len(operators))%len(operators)])
		v.follow()
	}
}

func (v *rescaleView) bindings() []binding {
	if v.op == nil {
		return nil
	}
	own := []binding{
		bind("+ =", "", "raise the parallelism", func() { v.setParallelism(v.wanted.parallelism + 1) }),
		bind("- _", "", "lower the parallelism", func() { v.setParallelism(v.wanted.parallelism - 1) }),
		caption("+ -", "parallelism"),
		bind("p", "", "type a parallelism; so does any digit", func() { v.askNumber("parallelism:", "", v.setParallelism) }),
		bind("> .", "", "double the max parallelism", func() { v.setMaxParallelism(2 * v.maxParallelism()) }),
		bind("< ,", "", "halve the max parallelism", func() { v.setMaxParallelism(v.maxParallelism() / 2) }),
		caption("< >", "max"),
		caption("p m", "type them"),
		bind("m", "", "type a max parallelism", func() { v.askNumber("max parallelism:", "", v.setMaxParallelism) }),
		bind("tab", "operator", "show the next operator", func() { v.turn(1) }),
		bind("shift+tab", "", "show the previous operator", func() { v.turn(-1) }),
		v.s.copyCommand("rescale", v.args),
		v.s.saveReport("rescale", ready(v.result)),
	}
	for digit := 1; digit <= 9; digit++ {
		own = append(own, bind(strconv.Itoa(digit), "", "", func() { v.askNumber("parallelism:", strconv.Itoa(digit), v.setParallelism) }))
	}
	return v.table.bindings(own...)
}

func (v *rescaleView) args() []string {
	args := []string{"--parallelism", strconv.Itoa(v.wanted.parallelism)}
	if v.wanted.maxParallelism != 0 {
		args = append(args, "--max-parallelism", strconv.Itoa(v.wanted.maxParallelism))
	}
	return args
}

func (v *rescaleView) result() (result, error) {
	if err := cmp.Or(v.err, cmp.Or(v.unreadable...)); err != nil {
		return nil, err
	}
	if v.answer.scale != v.wanted {
		return nil, errUnfinished
	}
	return v.answer.plan, nil
}

func (v *rescaleView) findings() []report.Finding {
	if v.answer.plan == nil {
		return nil
	}
	findings := (&redistribute.Rescale{Findings: v.answer.plan.Findings}).Report().Findings
	report.SortFindings(findings)
	return findings
}
