package rewrite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/stateinspect/stateinspect/internal/keyhash"
	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// lane is the steps that one stored state's entries take within one task.
type lane struct {
	*target
	// edits are the user's, and the conversion to the merged types; retype leads on to the new ones.
	edits, retype []step
	folds         bool // a key's rows may move together
}

func (op *operator) newLane(t *task, h *handle, state *layout.State, in input) *lane {
	l := &lane{target: in.target, retype: in.start(t)}
	for _, edit := range op.Rows {
		if edit.Selects(h.index, state) {
			l.edits = append(l.edits, op.rowStep(t, edit, h, state))
		}
	}
	if in.conform.any() {
		l.edits = append(l.edits, in.conform.step(nil)(t))
	}
	return l
}

// isPlain reports whether the rows keep their bytes.
func (l *lane) isPlain() bool { return len(l.edits)+len(l.retype) == 0 }

func (f *form) start(t *task) []step {
	steps := make([]step, len(f.steps))
	for i, start := range f.steps {
		steps[i] = start(t)
	}
	return steps
}

// apply runs steps on e, which is a copy of stored. An error names the stored row.
func (op *operator) apply(steps []step, e, stored *layout.Entry) (keep bool, err error) {
	for _, step := range steps {
		if keep, err := step(e); err != nil {
			return false, fmt.Errorf("%s: %w", op.describe(stored), err)
		} else if !keep {
			return false, nil
		}
	}
	return true, nil
}

// describe names a row, such as: orders/cart, key "alice", map key 7.
func (op *operator) describe(e *layout.Entry) string {
	state := e.State
	text := op.at(state.Name).String()
	if state.Kind.Keyed() {
		text += ", key " + keyhash.Describe(state.Key, e.Key)
	}
	if state.Kind.Keyed() && !state.VoidNamespace() && e.Namespace != nil {
		text += ", namespace " + keyhash.Describe(state.Namespace, e.Namespace)
	}
	switch state.Kind {
	case layout.KindTimer:
		text += fmt.Sprintf(", timestamp %d", e.Timestamp)
	case layout.KindList, layout.KindOperatorList, layout.KindOperatorUnion:
		text += fmt.Sprintf(", index %d", e.Index)
	case layout.KindMap, layout.KindBroadcast:
		if e.MapKey != nil {
			text += ", map key " + keyhash.Describe(state.MapKey, e.MapKey)
		}
	}
	return text
}

func (op *operator) rowStep(t *task, edit RowEdit, h *handle, state *layout.State) step {
	revise, at := edit.Start(h.index), op.at(state.Name)
	deleted, changed := t.counter(Line{edit.Origin, at, "deleted"}), t.counter(Line{edit.Origin, at, "changed"})
	var r reviser
	return func(e *layout.Entry) (bool, error) {
		rev, err := revise(e)
		if err != nil {
			return false, err
		}
		if rev.Delete {
			*deleted++
			return false, nil
		}
		differs, err := r.apply(e, &rev, false)
		if differs {
			*changed++
		}
		return true, err
	}
}

// appended is the index of a list element that goes behind the others.
const appended = math.MaxInt32

// reviser encodes a revision into an entry, which then borrows its buffers.
type reviser struct {
	buffers [partCount]wire.Writer
	stamped []byte
	tape    value.Tape
	reader  wire.Reader
}

// editedRuns gives each row with a new key a run that no scan and no other edit uses.
var editedRuns atomic.Uint64

var partNames = [partCount]string{"key", "namespace", "map_key", "value"}

// apply reports whether the entry has changed. A fresh entry has no parts yet.
func (r *reviser) apply(e *layout.Entry, rev *Revision, fresh bool) (changed bool, err error) {
	for part, v := range [...]value.Value{rev.Key, rev.Namespace, rev.MapKey} {
		differs, err := r.identify(e, part, v, fresh)
		if err != nil {
			return false, value.Within("."+partNames[part], err)
		}
		if changed = changed || differs; differs && part != partMapKey && !fresh {
			e.Head, e.Run = nil, math.MaxUint64-editedRuns.Add(1)
		}
	}
	kind := e.State.Kind
	switch isList := kind == layout.KindList || kind == layout.KindOperatorList || kind == layout.KindOperatorUnion; {
	case rev.Index != nil && !isList:
		return false, fmt.Errorf("a row of %s state has no index", kind)
	case rev.Timestamp != nil && kind != layout.KindTimer:
		return false, fmt.Errorf("a row of %s state has no timestamp", kind)
	case rev.Index != nil && (*rev.Index < -1 || *rev.Index >= appended):
		return false, fmt.Errorf("%d cannot be the index of a list element", *rev.Index)
	case rev.Index != nil && *rev.Index != int64(e.Index):
		if e.Index, changed = int(*rev.Index), true; e.Index < 0 {
			e.Index = appended
		}
	case rev.Timestamp != nil && *rev.Timestamp != e.Timestamp:
		e.Timestamp, changed = *rev.Timestamp, true
	}
	differs, err := r.revalue(e, rev, fresh)
	return changed || differs, err
}

var voidNamespace = []byte{0}

// identify sets a key, a namespace or a map key.
func (r *reviser) identify(e *layout.Entry, part int, v value.Value, fresh bool) (differs bool, err error) {
	typ, data := partTypes(e.State)[part], partsOf(e)[part]
	if part == partNamespace && e.State.VoidNamespace() {
		if typ = nil; fresh {
			*data = voidNamespace
		}
	}
	switch {
	case v.Kind() == value.Missing && fresh && typ != nil:
		return false, &value.TypeError{Problem: "is missing"}
	case v.Kind() == value.Missing:
		return false, nil
	case typ == nil:
		return false, &value.TypeError{Problem: "is no part of this state's rows"}
	case v.Kind() == value.Null && part != partMapKey:
		return false, &value.TypeError{Problem: "cannot be null"}
	case e.Flags&layout.UnsplitKey != 0:
		return false, sameOpaque(v, *data)
	}
	if part != partMapKey && !framingKnown(e.State) {
		return false, errors.New("an unknown serializer hides how this state's keys are framed")
	}
	differs, err = r.encode(part, typ, v, data, fresh)
	importedKey := fresh && part == partKey // Its row's key group may yet tell.
	if differs && err == nil && e.State.Kind.Keyed() && !importedKey && r.ambiguous(typ, *data) {
		err = errAmbiguous
	}
	return differs, err
}

var errAmbiguous = &value.TypeError{Problem: "can be stored as different bytes, and the job would not find the row unless we guessed its own"}

// ambiguous is true of some SQL and Avro values, such as one with a null DECIMAL of over 18 digits.
func (r *reviser) ambiguous(typ serde.Type, data []byte) bool {
	judge, ok := typ.(interface{ Ambiguous(value.Value) bool })
	r.tape.Reset()
	mark := r.tape.Mark()
	return ok && serde.DecodeWhole(&r.reader, typ, data, &r.tape) == nil && judge.Ambiguous(r.tape.Value(mark))
}

func sameOpaque(v value.Value, data []byte) error {
	if given, ok := v.ToOpaque(); ok && bytes.Equal(given, data) {
		return nil
	}
	return errOpaqueChanged
}

var errOpaqueChanged = &value.TypeError{Problem: "is opaque, and so cannot be changed"}

// encode keeps the stored bytes of a value that means the same as before.
func (r *reviser) encode(part int, typ serde.Type, v value.Value, data *[]byte, fresh bool) (differs bool, err error) {
	if !fresh && sameOpaque(v, *data) == nil {
		return false, nil
	}
	w := &r.buffers[part]
	w.Reset()
	if fresh {
		err = serde.EncodeWhole(w, typ, v)
	} else if err = serde.EncodeOver(w, typ, v, *data); err == nil && bytes.Equal(w.Buf, *data) || r.decodesTo(typ, *data, v) {
		return false, nil
	}
	*data = w.Buf
	return true, err
}

func (r *reviser) decodesTo(typ serde.Type, data []byte, v value.Value) bool {
	r.tape.Reset()
	mark := r.tape.Mark()
	return serde.DecodeWhole(&r.reader, typ, data, &r.tape) == nil && r.tape.Value(mark).SameJSON(v)
}

// sameValue compares with the value as dump shows it, with and without --raw.
func (r *reviser) sameValue(e *layout.Entry, v value.Value) bool {
	return r.decodesTo(e.State.Value, e.Value, v) || r.decodesTo(e.State.Stored, e.Value, v)
}

// revalue sets the value and the time of its last access.
func (r *reviser) revalue(e *layout.Entry, rev *Revision, fresh bool) (differs bool, err error) {
	state, v := e.State, rev.Value
	switch {
	case rev.LastAccess != nil && !state.TTL:
		return false, errors.New("the state has no TTL, so its rows have no last_access")
	case v.Kind() != value.Missing && state.Stored == nil:
		return false, errors.New("a timer has no value")
	case v.Kind() == value.Missing && fresh && state.Stored != nil:
		return false, &value.TypeError{Path: ".value", Problem: "is missing"}
	case v.Kind() == value.Missing && rev.LastAccess == nil:
		return false, nil
	case v.Kind() == value.Null && state.Kind == layout.KindMap && (!state.TTL || rev.LastAccess == nil && len(e.Value) == 0):
		if e.Flags&layout.Null != 0 || !fresh && r.sameValue(e, v) {
			return false, nil
		}
		e.Value, e.Flags = nil, e.Flags|layout.Null
		return true, nil
	}
	var stamp []byte
	data, wasNull := e.Value, fresh || e.Flags&layout.Null != 0
	if state.TTL {
		if stamp, err = r.stamp(e, rev.LastAccess); err != nil {
			return false, err
		}
		data = data[min(ttlSize, len(data)):]
		differs = !bytes.HasPrefix(e.Value, stamp)
	}
	changed := false
	switch {
	case e.Flags&layout.Unsplit != 0 && differs:
		return false, errUnsplit
	case v.Kind() == value.Missing && wasNull:
		return false, &value.TypeError{Path: ".value", Problem: "is missing"}
	case v.Kind() == value.Missing:
	case e.Flags&layout.Unsplit != 0:
		err = sameOpaque(v, data)
	default:
		changed, err = r.encode(partValue, state.Value, v, &data, wasNull)
	}
	if err != nil || !differs && !changed {
		return false, value.Within(".value", err)
	}
	if e.Value, e.Flags = data, e.Flags&^layout.Null; state.TTL {
		r.stamped = append(stamp, data...)
		e.Value = r.stamped
	}
	return true, nil
}

func (r *reviser) stamp(e *layout.Entry, lastAccess *int64) ([]byte, error) {
	switch {
	case lastAccess != nil:
		return binary.BigEndian.AppendUint64(r.stamped[:0], uint64(*lastAccess)), nil
	case len(e.Value) < ttlSize:
		return nil, &value.TypeError{Path: ".last_access", Problem: "is missing, and the state has a TTL"}
	}
	return append(r.stamped[:0], e.Value[:ttlSize]...), nil
}

func framingKnown(state *layout.State) bool {
	_, certain := state.LengthSuffixes()
	return certain
}
