// Package filter selects rows with a Starlark expression, such as
//
//	state == "cart" and value.cents > 100
//
// The names are the fields of a row's JSON. Evaluation goes from left to right and stops as soon as
// the result is known. A row does not match, whatever the rest of the expression says, once that
// reads a field which the row lacks, a field of None, or an opaque value, or combines values whose
// types do not fit. Any other failure, such as a division by zero, is an error.
//
// An expression has no access to files, the network or the clock.
package filter

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
)

// ErrOpaque is wrapped by the error of a strict filter that needs to look inside an opaque value.
var ErrOpaque = dialect.ErrOpaque

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	root   *condition
	terms  []*term
	reads  [fieldCount]bool
	strict bool

	firstMisfit atomic.Pointer[string]
	opaqueRows  atomic.Int64
}

// Compile compiles an expression. A name that is no field of a row is an error.
func Compile(expr string) (*Filter, error) { return compile(expr, false) }

// CompileStrict is Compile for a caller that must not miss a row: its tests fail with [ErrOpaque]
// where the others pass over an opaque value.
func CompileStrict(expr string) (*Filter, error) { return compile(expr, true) }

// NewTest returns the test for the rows of one scan, and fits [savepoint.Query.Filter].
// [Filter.Apply] also spares the reading of what cannot match.
func (f *Filter) NewTest() func(*savepoint.Row) (bool, error) {
	e := f.newEvaluator()
	return func(row *savepoint.Row) (bool, error) {
		if !e.load(row) {
			return false, nil
		}
		holds, err := e.holds(f.root)
		if err == nil && e.peeked && f.strict {
			err = ErrOpaque
		}
		if err == nil {
			return holds, nil
		}
		return false, f.absorb(row, err)
	}
}

// absorb returns nil for an error that only means that the row does not match.
func (f *Filter) absorb(row *savepoint.Row, err error) error {
	if reason, ok := errors.AsType[dialect.Misfit](err); ok {
		if f.firstMisfit.Load() == nil {
			f.firstMisfit.CompareAndSwap(nil, new(fmt.Sprintf("in %s, %s", row.State.Label(), reason)))
		}
		return nil
	}
	if errors.Is(err, ErrOpaque) && !f.strict {
		f.opaqueRows.Add(1)
		return nil
	}
	if damage, ok := errors.AsType[*savepoint.ReadError](err); ok {
		return damage
	}
	if key, keyErr := row.Key(); keyErr == nil && row.State.Kind.Keyed() {
		return fmt.Errorf("%s, key %.80s: %w", row.State.Label(), key, err)
	}
	return fmt.Errorf("%s: %w", row.State.Label(), err)
}

// Misfit says why the expression did not apply to the first row that lacked a field or had another
// type, or is empty if there was none. When nothing matches, it often points at a misspelling.
func (f *Filter) Misfit() string {
	if reason := f.firstMisfit.Load(); reason != nil {
		return *reason
	}
	return ""
}

// OpaqueRows counts the rows that were passed over because the expression met an opaque value.
func (f *Filter) OpaqueRows() int64 { return f.opaqueRows.Load() }
