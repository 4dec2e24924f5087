package layout

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// changeOp is Flink's StateChangeOperation.
type changeOp byte

const (
	opClear changeOp = iota
	opSet
	opSetInternal
	opAddAll
	opMergeNamespaces
	opAddElement
	opPutElement
	opRemoveElement
	opDeclare
)

// overlay is the outcome of one state's changes in some key groups. It is worked out before the
// base is read, so it refers to the base's values without knowing them.
type overlay struct {
	byID  map[string]*cell
	cells []*cell // by key group
	// unreadable holds the key groups with a change that cannot be tied to a key, so that any of
	// their rows may be stale.
	unreadable map[int]error
}

// cell is a key and namespace that the log has changed, or a timer.
type cell struct {
	id       []byte // key and namespace; for a timer its whole stored form
	keySize  int
	keyGroup int
	state    *State

	// The content is the base's own if keepsBase, followed by parts. In a map, parts override the base.
	keepsBase bool
	parts     []part
	settled   int   // how many of a map's parts are in order, with no key twice
	lost      error // why the content is not known

	lendsBase bool   // a merge has moved what the base holds for this cell to another
	base      []part // that content, once read, if it could not be passed on at once
	inBase    bool   // the base has rows for this cell
	done      bool
}

// part is a value, a list element, a map entry, or all that the base holds for some cell.
type part struct {
	state  *State // nil for the removal of a map entry
	mapKey []byte
	value  []byte
	flags  Flags
	baseOf *cell
}

func (c *cell) clear() { c.keepsBase, c.parts, c.settled, c.lost = false, c.parts[:0], 0, nil }

// put adds a change to a map. Overwritten entries are dropped in batches, which costs less than a hash table for each cell.
func (c *cell) put(entry part) {
	if c.parts = append(c.parts, entry); len(c.parts) > 2*c.settled+8 {
		c.settle()
	}
}

// settle sorts a map's changes, and keeps the last for each map key.
func (c *cell) settle() {
	if c.settled == len(c.parts) {
		return
	}
	slices.Reverse(c.parts)
	slices.SortStableFunc(c.parts, func(a, b part) int { return bytes.Compare(a.mapKey, b.mapKey) })
	c.parts = slices.CompactFunc(c.parts, func(a, b part) bool { return bytes.Equal(a.mapKey, b.mapKey) })
	c.settled = len(c.parts)
}

// overrides reports whether the log has put or removed a map key.
func (c *cell) overrides(mapKey []byte) bool {
	c.settle()
	_, found := slices.BinarySearchFunc(c.parts, mapKey, func(p part, key []byte) int { return bytes.Compare(p.mapKey, key) })
	return found
}

func (o *overlay) cell(state *State, keyGroup int, id []byte, keySize int) *cell {
	c := o.byID[string(id)]
	if c == nil {
		c = &cell{id: bytes.Clone(id), keySize: keySize, keyGroup: keyGroup, keepsBase: true}
		o.byID[string(id)], o.cells = c, append(o.cells, c)
	}
	c.state = state
	return c
}

// applier decodes changes onto overlays.
type applier struct {
	overlays map[string]*overlay // by state name
	onlyKey  []byte              // if set, other keys do not matter
	reader   wire.Reader
	spare    []byte
}

// keep copies bytes. Small ones share an allocation, which is freed once all of them are overwritten.
func (a *applier) keep(data []byte) []byte {
	const chunkSize = 4 << 10
	if len(data) > len(a.spare) {
		a.spare = make([]byte, max(len(data), chunkSize))
	}
	n := copy(a.spare, data)
	kept := a.spare[:n:n]
	a.spare = a.spare[n:]
	return kept
}

func (a *applier) apply(state *State, keyGroup int, op changeOp, body []byte) {
	o := a.overlays[state.Name]
	if o == nil {
		o = &overlay{byID: map[string]*cell{}, unreadable: map[int]error{}}
		a.overlays[state.Name] = o
	}
	r := &a.reader
	r.Reset(body)
	if state.Kind == KindTimer {
		a.applyToTimer(o.cell(state, keyGroup, r.Rest(), 0), op)
	} else {
		key := measure(r, state.Key)
		if state.Namespace.Decode(r, nil); r.Failed() {
			o.unreadable[keyGroup] = changeError(r, "a key or namespace")
			return
		}
		if a.onlyKey != nil && !bytes.Equal(key, a.onlyKey) {
			return
		}
		c := o.cell(state, keyGroup, body[:r.Offset()], len(key))
		if a.applyToCell(o, c, op); r.FailedWith(serde.ErrOpaque) && op != opMergeNamespaces {
			c.lost = changeError(r, "elements")
			return
		}
	}
	if r.ExpectEnd(); r.Failed() {
		o.unreadable[keyGroup] = changeError(r, "namespaces")
	}
}

// changeError says why a change could not be applied.
func changeError(r *wire.Reader, opaquePart string) error {
	if r.FailedWith(serde.ErrOpaque) {
		return fmt.Errorf("the changelog has %s that only the job's classes could measure, so replaying it is %w", opaquePart, errUnsupportedHere)
	}
	return fmt.Errorf("a change in the changelog does not decode: %w", errors.Unwrap(r.Err()))
}

// errUnsupportedHere reads well at the end of a sentence.
var errUnsupportedHere error = unsupportedError("not possible")

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

func (a *applier) applyToTimer(c *cell, op changeOp) {
	switch c.clear(); op {
	case opAddElement:
		c.parts = append(c.parts, part{state: c.state})
	case opRemoveElement:
	default:
		a.refuse(c, op)
	}
}

func (a *applier) refuse(c *cell, op changeOp) {
	a.reader.Failf("operation %d does not apply to %s state", op, c.state.Kind)
}

func (a *applier) applyToCell(o *overlay, c *cell, op changeOp) {
	switch kind := c.state.Kind; {
	case op == opClear:
		c.clear()
	case kind == KindMap:
		a.applyToMap(c, op)
	case op == opMergeNamespaces && kind != KindValue:
		a.mergeNamespaces(o, c)
	case op == opSet || op == opSetInternal:
		if c.clear(); kind == KindList {
			a.appendElements(c, a.reader.Count(1))
		} else {
			a.appendElements(c, 1)
		}
	case kind == KindList && op == opAddAll:
		a.appendElements(c, a.reader.Count(1))
	case kind == KindList && op == opAddElement:
		a.appendElements(c, 1)
	default:
		a.refuse(c, op)
	}
}

// value reads a value. The last one of a change needs no measuring, and so may be opaque.
func (a *applier) value(typ serde.Type, last bool) []byte {
	if last {
		return a.reader.Rest()
	}
	return measure(&a.reader, typ)
}

func (a *applier) appendElements(c *cell, n int) {
	for ; n > 0 && !a.reader.Failed(); n-- {
		c.parts = append(c.parts, part{state: c.state, value: a.keep(a.value(c.state.Stored, n == 1))})
	}
}

func (a *applier) applyToMap(c *cell, op changeOp) {
	r, state := &a.reader, c.state
	switch op {
	case opRemoveElement:
		c.put(part{mapKey: a.keep(r.Rest())})
	case opAddElement, opPutElement:
		var key []byte
		if size := state.Stored.FixedSize(); size >= 0 {
			key = r.Bytes(int(r.Remaining()) - size)
		} else {
			key = measure(r, state.MapKey)
		}
		c.put(part{state: state, mapKey: a.keep(key), value: a.keep(r.Rest())})
	case opAddAll:
		for n := r.Count(1); n > 0 && !r.Failed(); n-- {
			put := part{state: state, mapKey: a.keep(measure(r, state.MapKey)), flags: Null}
			if !r.Bool() {
				put.value, put.flags = a.keep(a.value(state.Stored, n == 1)), 0
			}
			c.put(put)
		}
	default:
		a.refuse(c, op)
	}
}

// mergeNamespaces moves the content of other namespaces of the key behind that of the target.
func (a *applier) mergeNamespaces(o *overlay, target *cell) {
	r, state := &a.reader, target.state
	state.Namespace.Decode(r, nil) // The target, once more.
	key := target.id[:target.keySize:target.keySize]
	var moved []part
	var lost error
	for n := r.Count(1); n > 0 && !r.Failed(); n-- {
		source := o.cell(state, target.keyGroup, append(key, measure(r, state.Namespace)...), len(key))
		if source.keepsBase {
			source.lendsBase, moved = true, append(moved, part{baseOf: source})
		}
		if moved = append(moved, source.parts...); source.lost != nil {
			lost = source.lost
		}
		source.clear()
	}
	if target.parts = append(target.parts, moved...); lost != nil {
		target.lost = lost
	}
}
