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

// applier decodes changes onto overlays.
type applier struct {
	overlays map[string]*overlay // by state name
	onlyKey  []byte              // if set, other keys do not matter
	reader   wire.Reader
}

func (a *applier) apply(state *State, keyGroup int, op changeOp, body []byte) {
	o := a.overlays[state.Name]
	if o == nil {
		o = newOverlay()
		a.overlays[state.Name] = o
	}
	r := &a.reader
	r.Reset(body)
	if state.Kind == KindTimer {
		a.applyToTimer(o, o.cell(state, keyGroup, r.Rest(), 0), op)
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

func (a *applier) applyToTimer(o *overlay, c *cell, op changeOp) {
	switch c.clear(); op {
	case opAddElement:
		c.parts = o.pack(c.parts, origin{state: c.state}, nil, nil, 0)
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
		a.applyToMap(o, c, op)
	case op == opMergeNamespaces && kind != KindValue:
		a.mergeNamespaces(o, c)
	case op == opSet || op == opSetInternal:
		if c.clear(); kind == KindList {
			a.appendElements(o, c, a.reader.Count(1))
		} else {
			a.appendElements(o, c, 1)
		}
	case kind == KindList && op == opAddAll:
		a.appendElements(o, c, a.reader.Count(1))
	case kind == KindList && op == opAddElement:
		a.appendElements(o, c, 1)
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

// makeRoom is for the rest of a change, which has n parts.
func (a *applier) makeRoom(c *cell, n int) {
	c.parts = slices.Grow(c.parts, n*partHead+int(a.reader.Remaining()))
}

func (a *applier) appendElements(o *overlay, c *cell, n int) {
	for a.makeRoom(c, n); n > 0 && !a.reader.Failed(); n-- {
		c.parts = o.pack(c.parts, origin{state: c.state}, nil, a.value(c.state.Stored, n == 1), 0)
	}
}

func (a *applier) applyToMap(o *overlay, c *cell, op changeOp) {
	r, state := &a.reader, c.state
	switch op {
	case opRemoveElement:
		o.put(c, origin{}, r.Rest(), nil, 0)
	case opAddElement, opPutElement:
		var key []byte
		if size := state.Stored.FixedSize(); size >= 0 {
			key = r.Bytes(int(r.Remaining()) - size)
		} else {
			key = measure(r, state.MapKey)
		}
		o.put(c, origin{state: state}, key, r.Rest(), 0)
	case opAddAll:
		n := r.Count(1)
		for a.makeRoom(c, n); n > 0 && !r.Failed(); n-- {
			if key := measure(r, state.MapKey); r.Bool() {
				o.put(c, origin{state: state}, key, nil, Null)
			} else {
				o.put(c, origin{state: state}, key, a.value(state.Stored, n == 1), 0)
			}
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
	var moved []byte
	var borrows bool
	var lost error
	for n := r.Count(1); n > 0 && !r.Failed(); n-- {
		source := o.cell(state, target.keyGroup, append(key, measure(r, state.Namespace)...), len(key))
		if source.keepsBase {
			source.lendsBase, moved = true, o.pack(moved, origin{baseOf: source}, nil, nil, 0)
		}
		borrows = borrows || source.keepsBase || source.borrows
		if moved = append(moved, source.parts...); source.lost != nil {
			lost = source.lost
		}
		source.clear()
	}
	target.borrows = target.borrows || borrows
	if target.parts = append(target.parts, moved...); lost != nil {
		target.lost = lost
	}
}
