package rewrite

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// imported is one file's rows for one operator. The file is read once, so that it may be a pipe.
type imported struct {
	*Import
	// The keyed rows, each behind its line number, its state's name and its length.
	spool spill.Buffer

	unkeyed map[int][]importedRow // by subtask
}

type importedRow struct {
	from  *Import
	line  int
	state string
	text  []byte
}

func (r importedRow) fail(err error) error {
	return fmt.Errorf("%s, line %d: %w", r.from.Name, r.line, err)
}

func (op *operator) importsKeyed() bool {
	return slices.ContainsFunc(op.imports, func(rows *imported) bool { return rows.spool.Size() > 0 })
}

func (op *operator) unkeyedImports(subtask int, state string) (rows []importedRow) {
	for _, file := range op.imports {
		for _, row := range file.unkeyed[subtask] {
			if row.state == state {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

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
	if last := len(op.imports) - 1; last < 0 || op.imports[last].Import != row.from {
		op.imports = append(op.imports, &imported{Import: row.from, spool: spill.Buffer{Memory: 64 << 10}, unkeyed: map[int][]importedRow{}})
		r.job.closers = append(r.job.closers, op.imports[last+1].spool.Close)
	}
	rows := op.imports[len(op.imports)-1]
	if row.state = state.Name; state.Kind.Keyed() {
		return r.spool(rows, row)
	}
	subtask, err := fields.Field("subtask").ToInt(32)
	if err != nil {
		return value.Within(".subtask", err)
	}
	if !slices.ContainsFunc(op.in(metadata.SlotManagedOperator), func(h *handle) bool {
		return h.Subtask == int(subtask) && slices.ContainsFunc(h.States, func(s *layout.State) bool { return s.Name == state.Name })
	}) {
		return fmt.Errorf("%s has no subtask %d", op.at(state.Name), subtask)
	}
	row.text = bytes.Clone(row.text)
	rows.unkeyed[int(subtask)] = append(rows.unkeyed[int(subtask)], row)
	return nil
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

func (r *importReader) spool(rows *imported, row importedRow) error {
	r.record.Reset()
	r.record.I64(int64(row.line))
	r.record.Framed([]byte(row.state))
	r.record.Framed(row.text)
	_, err := rows.spool.Write(r.record.Buf)
	return err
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

// move sends the keyed rows on their way.
func (rows *imported) move(m *mover) error {
	var records wire.Reader
	size := rows.spool.Size()
	records.ResetStream(io.NewSectionReader(&rows.spool, 0, size), 0, size, make([]byte, 256<<10))
	var tape value.Tape
	var r reviser
	lanes, counts := map[string]*lane{}, map[*lane]*int64{}
	for !records.AtEnd() && m.task.ctx.Err() == nil {
		row := importedRow{from: rows.Import, line: int(records.I64())}
		row.state = string(records.Framed())
		if row.text = records.Framed(); records.Failed() {
			break
		}
		l := lanes[row.state]
		if l == nil {
			target := m.schema.named(row.state)
			l = &lane{target: target, retype: target.start(m.task)}
			lanes[row.state], counts[l] = l, m.task.counter(Line{rows.Origin, m.op.at(row.state), "imported"})
		}
		tape.Reset()
		fields, err := tape.ParseJSON(row.text)
		if err == nil {
			err = m.moveImported(&r, l, fields)
		}
		if err != nil {
			return row.fail(err)
		}
		*counts[l]++
	}
	return cmp.Or(records.Err(), m.task.ctx.Err())
}

func (m *mover) moveImported(r *reviser, l *lane, fields value.Value) error {
	e, err := r.entryOf(fields, l.merged)
	if err == nil && r.ambiguous(l.merged.Key, e.Key) {
		e.Key, err = m.storedForm(e.Key, fields)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", m.op.at(l.merged.Name), err)
	}
	group, err := m.router.ofNew(e.Key)
	if err != nil {
		return err
	}
	m.edited = *e
	if keep, err := m.op.apply(l.retype, &m.edited, e); !keep {
		return err
	}
	*m.rows++
	m.batch.Break()
	return m.batch.Add(group, l.id, &m.edited)
}

// storedForm settles a key that Flink SQL's planner and its serializer store differently, by the key group that dump gave it.
func (m *mover) storedForm(planned []byte, fields value.Value) ([]byte, error) {
	var plain serde.Type
	var serialized wire.Writer
	err := serde.Parse(m.schema.key.Raw, m.op.Opener.Serde, func(p *serde.Parser) { plain = p.Snapshot().Type })
	if err == nil {
		err = serde.EncodeWhole(&serialized, plain, fields.Field("key"))
	}
	group, given := fields.Field("key_group").Int()
	forms := slices.DeleteFunc(slices.CompactFunc([][]byte{planned, serialized.Buf}, bytes.Equal), func(key []byte) bool {
		hash, err := m.router.hashCode(key)
		return err != nil || keygroup.Of(hash, m.op.Stored.MaxParallelism) != int(group)
	})
	if err != nil || !given || len(forms) != 1 {
		return nil, value.Within(".key", errAmbiguous)
	}
	return forms[0], nil
}
