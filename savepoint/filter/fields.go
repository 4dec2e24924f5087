package filter

import (
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// A field is one of a row's. The first four are the [savepoint.Part]s.
type field uint8

const (
	fieldKey field = iota
	fieldNamespace
	fieldMapKey
	fieldValue
	fieldOperator
	fieldUID
	fieldState
	fieldKind
	fieldSubtask
	fieldKeyGroup
	fieldIndex
	fieldLastAccess
	fieldTimestamp
	fieldCount
)

var fieldNames = [fieldCount]string{"key", "namespace", "map_key", "value", "operator", "uid", "state", "kind",
	"subtask", "key_group", "index", "last_access", "timestamp"}

var errAbsent = func() (errs [fieldCount]error) {
	for i, name := range fieldNames {
		errs[i] = dialect.Misfit("a row has no " + name)
	}
	return errs
}()

// A scope is what is known of some rows. Each part may be nil.
type scope struct {
	operator *savepoint.Operator
	state    *savepoint.State
	handle   *savepoint.Handle
	keyGroup *int // -1 for the rows that have none
	row      *savepoint.Row
}

func stateScope(state *savepoint.State) scope { return scope{operator: state.Operator, state: state} }

func (e *evaluator) field(f field) (value.Value, error) {
	if e.loaded&(1<<f) == 0 {
		v, err := e.read(f)
		if err != nil {
			return v, err
		}
		e.fields[f], e.loaded = v, e.loaded|1<<f
	}
	return e.fields[f], nil
}

func (e *evaluator) read(f field) (value.Value, error) {
	switch {
	case e.lacks(f):
		return value.Value{}, errAbsent[f]
	case e.row != nil && f <= fieldValue:
		v, err := e.row.Decode(savepoint.Part(f))
		if err == nil && v.Kind() == value.Missing { // Its state has the part, so it lies within opaque bytes.
			err = ErrOpaque
		}
		return v, err
	}
	mark := e.tape.Mark()
	if text, ok := e.text(f); ok {
		e.tape.String(text)
	} else if n, err := e.number(f); err == nil {
		e.tape.Int(n)
	} else {
		return value.Value{}, err
	}
	return e.tape.Value(mark), nil
}

// lacks reports whether no row of the scope has the field.
func (s *scope) lacks(f field) bool {
	switch f {
	case fieldUID:
		return s.operator != nil && s.operator.UID == ""
	case fieldKeyGroup:
		return s.row != nil && !s.row.HasKeyGroup() || s.handle != nil && !s.handle.Keyed() || s.keyGroup != nil && *s.keyGroup < 0
	}
	if s.state == nil {
		return s.handle != nil && (f == fieldSubtask && s.handle.Subtask < 0 || f == fieldKey && !s.handle.Keyed())
	}
	switch kind := s.state.Kind; f {
	case fieldState, fieldSubtask:
		return kind == savepoint.KindCoordinator
	case fieldKey:
		return !kind.Keyed()
	case fieldNamespace:
		return s.state.Namespace == nil
	case fieldMapKey:
		return s.state.MapKey == nil
	case fieldValue:
		return kind == savepoint.KindTimer
	case fieldTimestamp:
		return kind != savepoint.KindTimer
	case fieldLastAccess:
		return !s.state.TTL
	case fieldIndex:
		return !(&savepoint.Row{State: s.state}).HasIndex()
	}
	return false
}

func (s *scope) text(f field) (string, bool) {
	switch {
	case f == fieldOperator && s.operator != nil:
		return s.operator.ID.String(), true
	case f == fieldUID && s.operator != nil:
		return s.operator.UID, true
	case f == fieldState && s.state != nil:
		return s.state.Name, true
	case f == fieldKind && s.state != nil:
		return s.state.Kind.String(), true
	}
	return "", false
}

func (s *scope) number(f field) (int64, error) {
	switch {
	case f == fieldSubtask && s.handle != nil:
		return int64(s.handle.Subtask), nil
	case f == fieldKeyGroup && s.keyGroup != nil:
		return int64(*s.keyGroup), nil
	case s.row == nil:
		return 0, errUnknown
	case f == fieldSubtask:
		return int64(s.row.Subtask), nil
	case f == fieldKeyGroup:
		return int64(s.row.KeyGroup), nil
	case f == fieldTimestamp:
		millis, _ := s.row.Timestamp()
		return millis, nil
	case s.row.Unsplit(): // Each of the elements in it has its own.
		return 0, ErrOpaque
	case f == fieldIndex:
		return int64(s.row.Index), nil
	}
	if millis, ok := s.row.LastAccess(); ok {
		return millis, nil
	}
	return 0, errAbsent[f]
}
