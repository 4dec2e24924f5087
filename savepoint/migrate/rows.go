package migrate

import (
	"context"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/filter"
	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
)

func init() {
	Register[DeleteWhere]("delete-where")
	Register[Script]("script")
}

// DeleteWhere is the step for [savepoint.DeleteRows]. Where is an expression of package [filter].
type DeleteWhere struct {
	Operator string `yaml:"operator,omitempty"`
	State    string `yaml:"state,omitempty"`
	Where    string `yaml:"where"`
}

// Edits implements [Step].
func (s DeleteWhere) Edits(ctx context.Context, env *Env) ([]savepoint.Edit, error) {
	f, err := filter.CompileStrict(s.Where)
	if err != nil {
		return nil, err
	}
	// An operator none of whose states can match is then copied, and not rewritten.
	mayMatch := f.Apply(ctx, env.Source, savepoint.Query{}).States
	return one(savepoint.DeleteRows(savepoint.Query{Operator: s.Operator, State: s.State, States: mayMatch, Filter: f.NewTest}).WithHint(f.Misfit))
}

// Script is the step for [savepoint.TransformRows]. The Starlark in File, or in Code, defines transform(row),
// which returns the row, changed or not, or None to delete it.
type Script struct {
	Operator string `yaml:"operator,omitempty"`
	State    string `yaml:"state,omitempty"`
	File     string `yaml:"file,omitempty"`
	Code     string `yaml:"code,omitempty"`
}

// Edits implements [Step].
func (s Script) Edits(ctx context.Context, env *Env) ([]savepoint.Edit, error) {
	filename, source, err := env.source(ctx, s.File, s.Code)
	if err != nil {
		return nil, err
	}
	compiled, err := dialect.CompileScript(filename, source)
	if err != nil {
		return nil, err
	}
	p, err := env.load(compiled, dialect.Builtins(), "transform")
	if err == nil {
		err = p.checkReturns(filename, source)
	}
	if err != nil {
		return nil, err
	}
	return one(savepoint.TransformRows(savepoint.Query{Operator: s.Operator, State: s.State}, func() func(*savepoint.Row) (savepoint.Revision, error) {
		return (&transformer{caller: p.newCaller()}).transform
	}))
}
