// Package dialect is the Starlark that filters and migration scripts share: rows' values, and
// operators that know decimals and opaque values.
package dialect

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Syntax is what the parser allows.
var Syntax = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true}

// ErrOpaque is the error of an operation on an opaque value.
var ErrOpaque = errors.New("the expression looks inside an opaque value, which only the job's classes can read")

// A Misfit says why the expression does not apply to a row.
type Misfit string

func (m Misfit) Error() string { return string(m) }

// Misfitf formats a [Misfit].
func Misfitf(format string, args ...any) error { return Misfit(fmt.Sprintf(format, args...)) }

// CompileScript compiles a Starlark file in which values compare as they do in a filter. Run it with
// [Builtins] as its predeclared names, on a thread that has been through [LimitSteps].
func CompileScript(filename string, source []byte) (*starlark.Program, error) {
	file, err := Syntax.Parse(filename, source, 0)
	if err != nil {
		return nil, err
	}
	routeReturnedDicts(file)
	replaceAll(file, routeOperator)
	return starlark.FileProgram(file, Builtins().Has)
}

// MaxSteps is how many instructions of the Starlark interpreter one row may take.
const MaxSteps = 20_000_000

// LimitSteps gives a thread [MaxSteps] for the next row.
func LimitSteps(thread *starlark.Thread) {
	thread.Steps = 0
	thread.SetMaxExecutionSteps(MaxSteps)
}
