package layout

import (
	"encoding/binary"
	"math"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// Run is adjacent list elements or map entries of one key, as stored. Two runs of one layout and
// one serializer that start at the same index hold the same rows for as long as they have the same bytes.
//
// A bundle is a run of whole canonical keys, which [Run.NextKey] takes apart.
type Run struct {
	Data  []byte
	Index int // of the first list element
	// Size sums the rows' sizes, in which a list has its key once and a map with each entry.
	Rows, Size int

	state   *State
	framing framing
	keySize int // of the key and namespace
}

// Element is a row of a [Run].
type Element struct {
	// Value keeps its TTL timestamp, and is empty for a null.
	MapKey, Value []byte
	Index, Size   int
}

// Portion is some rows at the start of a [Run].
type Portion struct{ Rows, Size, stored int }

// FoldedRun sets run to the rows of a folded entry. It borrows their bytes.
func (e *Entry) FoldedRun(run *Run) {
	run.Data, run.Index, run.Rows = e.stored, e.Index, 1+e.Folded
	run.state, run.framing, run.keySize = e.State, e.framing, len(e.Key)+len(e.Namespace)
	run.Size = run.size(run.Rows, e.Omitted)
}

// size adds the key to the bytes of the next rows, as a row's size counts it.
func (run *Run) size(rows, bytes int) int {
	if run.state.Kind == KindMap {
		return bytes + rows*run.keySize
	}
	if run.Index == 0 && rows > 0 {
		return bytes + run.keySize
	}
	return bytes
}

// Drop takes a portion off, which may be that of an equal run.
func (run *Run) Drop(p Portion) {
	if run.Data, run.Rows, run.Size = run.Data[p.stored:], run.Rows-p.Rows, run.Size-p.Size; run.state.Kind == KindList && !run.IsBundle() {
		run.Index += p.Rows
	}
}

// IsBundle reports whether the run has whole keys.
func (run *Run) IsBundle() bool { return run.framing.prefixWidth > 0 }

// NextKey takes the first key off a bundle, and sets rows to its rows. A single value is a run of one, for [Run.Next] only.
func (run *Run) NextKey(r *wire.Reader, rows *Run) (key []byte) {
	composite, value, stored := nextEntry(run.Data)
	r.Reset(composite[run.framing.prefixWidth:])
	key = measure(r, run.state.Key)
	*rows = Run{Data: value, Rows: 1, state: run.state, keySize: len(key) + voidNamespaceSize}
	f, bytes := Folding{}.forState(run.state), len(value)
	switch run.state.Kind {
	case KindList:
		r.Reset(value)
		rows.framing.delimited = true
		rows.Rows, bytes, _ = f.stepValues(r, true, 0, math.MaxInt, len(value), len(value))
	case KindMap:
		rows.framing.head = run.framing.prefixWidth + rows.keySize
		rows.Rows, bytes, stored = f.stepEntries(r, run.Data, composite[:rows.framing.head])
		rows.Data = run.Data[:stored]
	}
	rows.Size = rows.size(rows.Rows, bytes)
	run.Drop(Portion{rows.Rows, rows.Size, stored})
	return key
}

// Whole is all rows.
func (run *Run) Whole() Portion { return Portion{run.Rows, run.Size, len(run.Data)} }

// Within measures up to most rows that lie in the first n bytes. It resets r, which is passed in to save an allocation.
func (run *Run) Within(r *wire.Reader, n, most int) Portion {
	f := Folding{}.forState(run.state)
	var rows, bytes, stored int
	if head := run.framing.head; head > 0 {
		rows, bytes, stored = f.stepEntries(r, run.Data[:n], run.Data[4:][:head])
	} else {
		r.Reset(run.Data)
		rows, bytes, stored = f.stepValues(r, run.framing.delimited, run.Index, min(most, run.Rows), n, n)
	}
	return Portion{rows, run.size(rows, bytes), stored}
}

// Next takes off the first row, which the scan has already found whole.
func (run *Run) Next(r *wire.Reader, e *Element) {
	var stored int
	switch e.MapKey, e.Index = nil, run.Index; {
	case run.framing.head > 0:
		e.MapKey, e.Value, stored = nextEntry(run.Data)
		e.MapKey, e.Value = e.MapKey[run.framing.head:], mapValue(e.Value)
	case run.state.Kind != KindList && run.state.Kind != KindMap:
		e.Value, stored = run.Data, len(run.Data)
	default:
		r.Reset(run.Data)
		if run.framing.delimited && run.Index > 0 {
			r.Advance(1)
		}
		if e.Value = nil; run.state.Kind == KindMap {
			e.MapKey = measure(r, run.state.MapKey)
		}
		if run.state.Kind != KindMap || !r.Bool() {
			e.Value = measure(r, run.state.Stored)
		}
		stored = int(r.Offset())
	}
	e.Size = run.size(1, len(e.MapKey)+len(e.Value))
	run.Drop(Portion{1, e.Size, stored})
}

// CutLastAccess takes the timestamp off a value with TTL.
func (e *Element) CutLastAccess() (millis int64) {
	if len(e.Value) >= 8 {
		millis, e.Value = int64(binary.BigEndian.Uint64(e.Value)), e.Value[8:]
	}
	return millis
}
