package filter

import (
	"errors"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

const evaluatorKey = "filter.evaluator"

// errUnknown stops a term that needs more of a row than is known before it is read.
var errUnknown = errors.New("the field is not known yet")

// An evaluator runs a filter on one goroutine: on a row, or on as much as a scope tells.
type evaluator struct {
	filter *Filter
	thread starlark.Thread
	scope

	tape   value.Tape
	fields [fieldCount]value.Value
	loaded uint16
	peeked bool

	forecast  *forecast
	forecasts map[*savepoint.State]*forecast
}

// A forecast holds what a state settles for all its rows.
type forecast struct {
	possible bool
	terms    []outcomes
}

// outcomes is a set of results. It is empty for a condition that applies to no row.
type outcomes uint8

const (
	mayHold outcomes = 1 << iota
	mayFail
)

func (f *Filter) newEvaluator() *evaluator {
	e := &evaluator{filter: f, forecasts: map[*savepoint.State]*forecast{}}
	e.thread.SetLocal(evaluatorKey, e)
	e.thread.Print = func(*starlark.Thread, string) {}
	e.thread.OnMaxSteps = func(thread *starlark.Thread) { thread.Cancel("the expression takes too many steps for one row") }
	return e
}

func (e *evaluator) enter(s scope) {
	e.scope, e.loaded, e.peeked = s, 0, false
	e.tape.Reset()
}

// load moves on to a row, and reports whether its state can match at all.
func (e *evaluator) load(row *savepoint.Row) bool {
	if e.state != row.State {
		if e.forecast = nil; e.forecasts[row.State] == nil {
			e.enter(stateScope(row.State))
			fresh := &forecast{possible: e.foresee(e.filter.root)&mayHold != 0}
			for _, t := range e.filter.terms {
				fresh.terms = append(fresh.terms, e.foreseeTerm(t))
			}
			e.forecasts[row.State] = fresh
		}
		e.forecast = e.forecasts[row.State]
	}
	e.enter(scope{operator: row.Operator, state: row.State, row: row})
	return e.forecast.possible
}

func (e *evaluator) holds(c *condition) (bool, error) {
	if c.term != nil {
		return e.termHolds(c.term)
	}
	left, err := e.holds(c.left)
	switch {
	case err != nil || c.op == syntax.NOT:
		return !left, err
	case left == (c.op == syntax.OR):
		return left, nil
	}
	return e.holds(c.right)
}

func (e *evaluator) termHolds(t *term) (bool, error) {
	if e.forecast != nil {
		if settled := e.forecast.terms[t.index]; settled == mayHold || settled == mayFail {
			return settled == mayHold, nil
		}
	}
	if t.shortcut != nil {
		// The first misfit takes the long way, which can say what is wrong.
		switch answer := t.shortcut.try(e); {
		case answer == yes || answer == no:
			return answer == yes, nil
		case answer == unfit && e.filter.firstMisfit.Load() != nil:
			return false, errUnfit
		}
	}
	e.thread.Uncancel()
	dialect.LimitSteps(&e.thread)
	result, err := starlark.Call(&e.thread, t.function, nil, nil)
	if err != nil {
		return false, err
	}
	if dialect.IsOpaque(result) {
		return false, ErrOpaque
	}
	return bool(result.Truth()), nil
}

var errUnfit error = dialect.Misfit("the expression does not apply")

// foresee returns what a condition may come to on the rows of the scope.
func (e *evaluator) foresee(c *condition) outcomes {
	if c.term != nil {
		return e.foreseeTerm(c.term)
	}
	left, goesOn := e.foresee(c.left), mayHold
	switch c.op {
	case syntax.NOT:
		return left&mayHold<<1 | left&mayFail>>1
	case syntax.OR:
		goesOn = mayFail
	}
	if left&goesOn == 0 {
		return left
	}
	return left&^goesOn | e.foresee(c.right)
}

func (e *evaluator) foreseeTerm(t *term) outcomes {
	holds, err := e.termHolds(t)
	switch _, never := errors.AsType[dialect.Misfit](err); {
	case never:
		return 0
	case err != nil:
		return mayHold | mayFail
	case holds:
		return mayHold
	}
	return mayFail
}
