package migrate

import (
	"context"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/filter"
	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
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
		return (&transformer{program: p, thread: p.newThread()}).transform
	}))
}

// transformer runs a script on one goroutine.
type transformer struct {
	*program
	thread *starlark.Thread
	tape   value.Tape

	// place is the same for all rows of a state in a key group.
	place    []starlark.Tuple
	state    *savepoint.State
	keyGroup int
}

var parts = [...]savepoint.Part{savepoint.PartKey, savepoint.PartNamespace, savepoint.PartMapKey, savepoint.PartValue}

// placeOf returns the fields that a script can read but not change.
func placeOf(row *savepoint.Row) []starlark.Tuple {
	place := []starlark.Tuple{
		{starlark.String("operator"), starlark.String(row.Operator.ID.String())},
		{starlark.String("state"), starlark.String(row.State.Name)},
		{starlark.String("kind"), starlark.String(row.State.Kind.String())},
		{starlark.String("subtask"), starlark.MakeInt(row.Subtask)},
	}
	if row.Operator.UID != "" {
		place = append(place, starlark.Tuple{starlark.String("uid"), starlark.String(row.Operator.UID)})
	}
	if row.HasKeyGroup() {
		place = append(place, starlark.Tuple{starlark.String("key_group"), starlark.MakeInt(row.KeyGroup)})
	}
	return place
}

func objectOf(row *savepoint.Row, place []starlark.Tuple) (object, error) {
	fields := newObject(len(place) + len(parts))
	for _, field := range place {
		_ = fields.SetKey(field[0], field[1]) // A fresh object takes any name.
	}
	for _, part := range parts {
		v, err := row.Decode(part)
		if err != nil {
			return fields, err
		}
		if v.Kind() != value.Missing {
			fields.set(part.String(), toStarlark(v))
		}
	}
	if row.HasIndex() {
		fields.set("index", starlark.MakeInt(row.Index))
	}
	if millis, ok := row.Timestamp(); ok {
		fields.set("timestamp", starlark.MakeInt64(millis))
	}
	if millis, ok := row.LastAccess(); ok && !row.Unsplit() { // Each of the elements in it has its own.
		fields.set("last_access", starlark.MakeInt64(millis))
	}
	return fields, nil
}

func (t *transformer) transform(row *savepoint.Row) (revision savepoint.Revision, err error) {
	if t.state != row.State || t.keyGroup != row.KeyGroup {
		t.place, t.state, t.keyGroup = placeOf(row), row.State, row.KeyGroup
	}
	argument, err := objectOf(row, t.place)
	if err != nil {
		return revision, err
	}
	result, err := t.call(t.thread, argument)
	if revision.Delete = result == starlark.None; err != nil || revision.Delete {
		return revision, err
	}
	fields, ok := dictOf(result)
	if !ok {
		return revision, fmt.Errorf("the script returned a %s, and not the row or None", result.Type())
	}
	t.tape.Reset()
	for key, v := range fields.Entries() {
		name, _ := starlark.AsString(key)
		if err := t.revise(&revision, name, v); err != nil {
			return revision, value.Within("."+name, err)
		}
	}
	return revision, nil
}

func (t *transformer) revise(revision *savepoint.Revision, name string, v starlark.Value) error {
	for _, field := range t.place {
		if string(field[0].(starlark.String)) != name {
			continue
		}
		if same, _ := starlark.Equal(field[1], v); !same && name != "key_group" { // That follows from the key.
			return &value.TypeError{Problem: "cannot be changed by a script"}
		}
		return nil
	}
	result, err := fromStarlark(&t.tape, v)
	if err != nil {
		return err
	}
	var number **int64
	switch name {
	case "key":
		revision.Key = result
	case "namespace":
		revision.Namespace = result
	case "map_key":
		revision.MapKey = result
	case "value":
		revision.Value = result
	case "index":
		if revision.Index = new(int64(-1)); result.Kind() != value.Null {
			number = &revision.Index
		}
	case "timestamp":
		number = &revision.Timestamp
	case "last_access":
		number = &revision.LastAccess
	default:
		return &value.TypeError{Problem: "is not a field of a row"}
	}
	if number != nil {
		var n int64
		n, err = result.ToInt(64)
		*number = &n
	}
	return err
}
