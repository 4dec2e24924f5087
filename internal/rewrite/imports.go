package rewrite

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func (j *Job) readImports(ctx context.Context) error {
	for i := range j.Imports {
		from := &j.Imports[i]
		j.Ledger.Require(from.Origin, func() error { return fmt.Errorf("%s has no row that the snapshot lacks", from.Name) })
		if err := j.readImport(ctx, from); err != nil {
			return err
		}
	}
	return nil
}

// importReader sorts the lines of one file by operator.
type importReader struct {
	job       *Job
	operators map[string]*operator
	states    map[[2]string]*layout.State
	tape      value.Tape
	record    wire.Writer
}

func (j *Job) readImport(ctx context.Context, from *Import) error {
	file, err := from.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	r := importReader{job: j, operators: map[string]*operator{}, states: map[[2]string]*layout.State{}}
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 0, 256<<10), math.MaxInt32)
	for n := 1; lines.Scan() && ctx.Err() == nil; n++ {
		row := importedRow{from: from, line: n, text: bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))}
		switch {
		case len(row.text) == 0:
		case bytes.IndexByte(row.text, 0) >= 0:
			return row.fail(errors.New("this is not UTF-8 text; it may be UTF-16, or compressed. Give rows as JSON Lines, as dump writes them"))
		default:
			if err := r.add(ctx, row); err != nil {
				return row.fail(err)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", from.Name, err)
	}
	return ctx.Err()
}

func (r *importReader) add(ctx context.Context, row importedRow) error {
	r.tape.Reset()
	fields, err := r.tape.ParseJSON(row.text)
	if err != nil {
		return fmt.Errorf("%w. Give one row on each line, as dump writes them", err)
	}
	op, state, err := r.locate(fields)
	if err != nil {
		return err
	}
	if kind, given := fields.Field("kind").Text(); given && string(kind) != state.Kind.String() {
		return fmt.Errorf("the row is of kind %.40q, but %s is %s state", kind, op.at(state.Name), state.Kind)
	}
	if state.Kind == layout.KindCoordinator {
		return op.checkCoordinator(ctx, state, fields.Field("value"))
	}
	place, err := op.placeOf(state, fields)
	if err != nil {
		return err
	}
	if last := len(op.imports) - 1; last < 0 || op.imports[last].Import != row.from {
		op.imports = append(op.imports, newImported(row.from))
		r.job.closers = append(r.job.closers, op.imports[last+1].spool.Close)
	}
	r.record.Reset()
	row.state = state.Name
	row.pack(&r.record)
	return op.imports[len(op.imports)-1].add(place, r.record.Buf)
}

func (op *operator) placeOf(state *layout.State, fields value.Value) (importPlace, error) {
	if state.Kind.Keyed() {
		return keyedPlace, nil
	}
	subtask, err := fields.Field("subtask").ToInt(32)
	if err != nil {
		return importPlace{}, value.Within(".subtask", err)
	}
	place := importPlace{int(subtask), state.Name}
	if !op.importsInto(place) && !slices.ContainsFunc(op.handles, func(h *handle) bool {
		return h.Subtask == place.subtask && h.Slot == metadata.SlotManagedOperator &&
			slices.ContainsFunc(h.States, func(s *layout.State) bool { return s.Name == state.Name })
	}) {
		return importPlace{}, fmt.Errorf("%s has no subtask %d", op.at(state.Name), subtask)
	}
	return place, nil
}

func (r *importReader) locate(fields value.Value) (*operator, *layout.State, error) {
	name, err := fields.Field("operator").ToText()
	if err != nil {
		return nil, nil, value.Within(".operator", err)
	}
	op := r.operators[string(name)]
	if op == nil {
		found, err := r.job.Imports[0].Find(string(name))
		if err != nil {
			return nil, nil, err
		}
		op = r.job.operators[slices.Index(r.job.Operators, found)]
		r.operators[string(name)] = op
	}
	stateName, _ := fields.Field("state").Text()
	id := [2]string{string(name), string(stateName)}
	if r.states[id] == nil {
		r.states[id], err = op.importTarget(id[1])
	}
	return op, r.states[id], err
}

// importTarget finds a state by its name in the source, or else by its new one.
func (op *operator) importTarget(name string) (*layout.State, error) {
	if err := opened(op.handles); err != nil {
		return nil, err
	}
	var stored, renamed *layout.State
	for _, h := range op.handles {
		for _, state := range h.States {
			switch edit := cmp.Or(op.States[state.Name], &StateEdit{}); {
			case edit.Drop != Origin{} || state.Kind == layout.KindRaw:
			case state.Name == name:
				stored = state
			case edit.NewName == name && name != "":
				renamed = state
			}
		}
	}
	if stored == nil && renamed == nil {
		return nil, fmt.Errorf("%s has no state %.80q to take the row. A row carries no serializers, so its state must be there already, and stay", op.At, name)
	}
	return cmp.Or(stored, renamed), nil
}

func sameJSON(typ serde.Type, data []byte, v value.Value) bool {
	var tape value.Tape
	mark := tape.Mark()
	return serde.DecodeWhole(new(wire.Reader), typ, data, &tape) == nil && tape.Value(mark).String() == v.String()
}

// sameValue compares with the value as dump shows it, with and without --raw.
func sameValue(e *layout.Entry, v value.Value) bool {
	return sameJSON(e.State.Value, e.Value, v) || sameJSON(e.State.Stored, e.Value, v)
}

// checkCoordinator lets a whole dump through, in which the coordinator's row is the stored one.
func (op *operator) checkCoordinator(ctx context.Context, state *layout.State, v value.Value) error {
	data, err := op.readStream(ctx, op.Stored.Coordinator)
	if err == nil && !sameValue(&layout.Entry{State: state, Value: data}, v) {
		return fmt.Errorf("%s: a coordinator's state cannot be imported. Leave its row out", op.At)
	}
	return err
}

// revisionOf reads a row's JSON. An element without an index goes to the end of its list.
func revisionOf(fields value.Value, kind layout.Kind) (*Revision, error) {
	rev := &Revision{Key: fields.Field("key"), Namespace: fields.Field("namespace"), MapKey: fields.Field("map_key"), Value: fields.Field("value")}
	for _, number := range []struct {
		name  string
		place **int64
	}{{"index", &rev.Index}, {"timestamp", &rev.Timestamp}, {"last_access", &rev.LastAccess}} {
		if field := fields.Field(number.name); field.Kind() > value.Null || number.name == "timestamp" && kind == layout.KindTimer {
			n, err := field.ToInt(64)
			if err != nil {
				return nil, value.Within("."+number.name, err)
			}
			*number.place = &n
		}
	}
	return rev, nil
}

// entryOf encodes a row.
func (r *reviser) entryOf(fields value.Value, state *layout.State) (*layout.Entry, error) {
	rev, err := revisionOf(fields, state.Kind)
	if err != nil {
		return nil, err
	}
	e := &layout.Entry{State: state, Index: appended}
	_, err = r.apply(e, rev, true)
	return e, err
}
