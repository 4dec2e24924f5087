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
	// keyedHeads knows the state of a keyed row by how its line starts. Such a row is parsed only later, on all cores.
	keyedHeads map[string]importTarget
	tape       value.Tape
	record     wire.Writer
}

const mostHeads = 1 << 16

type importTarget struct {
	rows  *imported
	state string
}

func (j *Job) readImport(ctx context.Context, from *Import) error {
	file, err := from.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	r := importReader{job: j, operators: map[string]*operator{}, states: map[[2]string]*layout.State{}, keyedHeads: map[string]importTarget{}}
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 0, 256<<10), math.MaxInt32)
	lines.Split(scanRows)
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

// scanRows also ends a line at a lone CR behind a row.
func scanRows(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	within := line
	if advance == 0 {
		within = bytes.TrimSuffix(data, []byte("\r")) // Its LF may be yet to come.
	}
	if end := bytes.IndexByte(within, '\r'); end > 0 && within[end-1] == '}' {
		return end + 1, within[:end], nil
	}
	return advance, line, err
}

func (r *importReader) add(ctx context.Context, row importedRow) error {
	head := headOf(row.text)
	if known, ok := r.keyedHeads[string(head)]; ok {
		return r.spool(known, keyedPlace, row)
	}
	fields, err := parseRow(&r.tape, row.text)
	if err != nil {
		return err
	}
	op, state, err := r.locate(fields)
	if err != nil {
		return err
	}
	if err := checkKind(fields.Field("kind"), state); err != nil {
		return fmt.Errorf("%s: %w", op.at(state.Name), err)
	}
	if state.Kind == layout.KindCoordinator {
		return op.checkCoordinator(ctx, state, fields.Field("value"))
	}
	place, err := op.placeOf(state, fields)
	if err != nil {
		return err
	}
	to := importTarget{op.importedFrom(row.from), state.Name}
	to.rows.states[state.Name] = true
	if place == keyedPlace && len(r.keyedHeads) < mostHeads && r.namesState(head) {
		r.keyedHeads[string(head)] = to
	}
	return r.spool(to, place, row)
}

// headOf returns what may be a row's first two members.
func headOf(text []byte) []byte {
	second := bytes.IndexByte(text, ',') + 1
	return text[:second+max(bytes.IndexByte(text[second:], ','), 0)]
}

// namesState reports whether all rows with this head belong to one state.
func (r *importReader) namesState(head []byte) bool {
	r.record.Buf = append(append(r.record.Buf[:0], head...), '}')
	fields, _ := r.tape.ParseJSON(r.record.Buf)
	return fields.Field("operator").Kind() == value.String && fields.Field("state").Kind() == value.String
}

func (r *importReader) spool(to importTarget, place importPlace, row importedRow) error {
	row.state = to.state
	return to.rows.add(place, row, &r.record)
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
		r.states[id], err = op.stateToImport(id[1])
	}
	return op, r.states[id], err
}

// stateToImport finds a state by its name in the source, or else by its new one.
func (op *operator) stateToImport(name string) (*layout.State, error) {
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

// checkCoordinator lets a whole dump through, in which the coordinator's row is the stored one.
func (op *operator) checkCoordinator(ctx context.Context, state *layout.State, v value.Value) error {
	data, err := op.readStream(ctx, op.Stored.Coordinator)
	if err == nil && !new(reviser).sameValue(&layout.Entry{State: state, Value: data}, v) {
		return fmt.Errorf("%s: a coordinator's state cannot be imported. Leave its row out", op.At)
	}
	return err
}
