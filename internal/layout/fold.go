package layout

import (
	"encoding/binary"
	"math"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// Folding says which of a state's rows may be folded. The zero value takes all that can be measured.
// Any other row comes as an entry of its own, and so does any damage.
type Folding struct {
	// Off takes none.
	Off bool
	// Value and MapKey, if set, take only the rows that pass them. Value checks the state's Stored type.
	Value, MapKey *serde.Checker
	// KeysUpTo is what Entry.SumKeysUpTo starts as. Key, if set, says whether a key may be the first
	// of such a sum, or one that follows.
	KeysUpTo int
	Key      func(key []byte, keyGroup int, first bool) bool

	value, mapKey serde.Type // what steps over them
}

func (f Folding) forState(state *State) Folding {
	if f.value, f.mapKey = state.Stored, state.MapKey; f.Value != nil {
		f.value = f.Value.Strict
	}
	if f.MapKey != nil {
		f.mapKey = f.MapKey.Strict
	}
	return f
}

// framing is what a layout puts around the rows of a key. The heap's is the zero value.
type framing struct {
	head        int  // a canonical map repeats so many bytes at the start of each key
	delimited   bool // a canonical list
	prefixWidth int  // of the key groups in a bundle
}

// folder steps over the rows of a key in one go, for a request that sums.
type folder struct {
	state   *State
	folding Folding
}

// folds must come before any other use of the folding.
func (f *folder) folds(request *Request, state *State) bool {
	if f.state != state {
		f.turnTo(request, state)
	}
	return !f.folding.Off
}

func (f *folder) turnTo(request *Request, state *State) {
	folding := Folding{Off: !request.Sum || state.TTL}
	switch {
	case !request.wants(state):
		folding.Off = false // The heap has to step over it, and this is the fastest way.
	case request.Sum && request.Folding != nil:
		folding = request.Folding(state)
	}
	f.state, f.folding = state, folding.forState(state)
}

// longestRun bounds what a refill of the window has to keep.
const longestRun = 64 << 10

// foldValues makes e stand for up to most of the rows that r is at, and returns how many.
func (f *folder) foldValues(e *Entry, r *wire.Reader, delimited bool, most int) int {
	if r.Failed() {
		return 0
	}
	r.Pin()
	start := r.Offset()
	rows, bytes, stored := f.folding.stepValues(r, delimited, e.Index, most, longestRun, math.MaxInt)
	if r.Failed() || r.Offset() != start+int64(stored) {
		r.Rewind()
		r.Pin()
		r.Advance(stored)
	}
	if data := r.Unpin(); rows > 0 {
		e.fold(rows, bytes, data, framing{delimited: delimited})
	}
	return rows
}

// stepValues steps over rows that have no lengths, from the one at index on. It counts up to most, that
// start before lastStart and end by lastEnd. It may leave r behind one more, or failed.
func (f *Folding) stepValues(r *wire.Reader, delimited bool, index, most, lastStart, lastEnd int) (rows, bytes, stored int) {
	start, value, mapKey := r.Offset(), f.value, f.mapKey
	for ; rows < most && stored < lastStart; rows++ {
		switch {
		case mapKey != nil:
			if mapKey.Decode(r, nil); r.TakeZero() || !r.Bool() {
				value.Decode(r, nil)
			}
		case !delimited:
			value.Decode(r, nil)
		case r.AtEnd():
			most = rows
		case index+rows == 0 || r.U8() == listDelimiter:
			value.Decode(r, nil)
		default:
			most = rows
		}
		end := int(r.Offset() - start)
		if most == rows || r.Failed() || end > lastEnd {
			break
		}
		stored = end
	}
	switch bytes = stored; {
	case mapKey != nil, delimited && index > 0:
		bytes -= rows
	case delimited && rows > 0:
		bytes -= rows - 1
	}
	return rows, bytes, stored
}

// stepEntries steps over the canonical map entries at the start of data whose keys begin with head.
func (f *Folding) stepEntries(r *wire.Reader, data, head []byte) (rows, bytes, stored int) {
	switch {
	case f.Value == nil:
		rows, stored = countEntries(data, head, math.MaxInt, nil)
	case f.MapKey.Exists() && f.Value.Exists():
		rows, stored = countEntries(data, head, math.MaxInt, &[2]serde.Usual{f.MapKey.Usual, f.Value.Usual})
	}
	const batch = 16 // bounds what is counted in vain, ahead of a row that fails
	for counted := batch; f.Value != nil && counted == batch; {
		counted, _ = countEntries(data[stored:], head, batch, nil)
		for range counted {
			key, value, size := nextEntry(data[stored:])
			if !f.MapKey.Passes(r, key[len(head):]) || value[0] == 0 && !f.Value.Passes(r, value[1:]) {
				counted = 0
				break
			}
			rows, stored = rows+1, stored+size
		}
	}
	const lengthsAndFlag = 9
	return rows, stored - rows*(len(head)+lengthsAndFlag), stored
}

// countEntries leaves out a null with bytes behind its flag, since those are no part of a row's size.
// If given their usual forms, it takes only map keys and values that have them. It calls nothing, so that its loop stays in registers.
func countEntries(data, head []byte, most int, usual *[2]serde.Usual) (rows, stored int) {
	if len(head) == 0 || cap(head) < 8 {
		return 0, 0
	}
	le, be := binary.LittleEndian, binary.BigEndian
	firstWord, firstMask := le.Uint64(head[:8]), ^uint64(0)>>(8*max(8-len(head), 0))
	for ; rows < most && stored+12 <= len(data); rows++ {
		keyEnd := stored + 4 + int(be.Uint32(data[stored:stored+4]))
		if keyEnd <= stored+4+len(head) || keyEnd > len(data)-5 {
			break
		}
		differs := (le.Uint64(data[stored+4:stored+12]) ^ firstWord) & firstMask
		for at := len(head) - 8; at > 0; at -= 8 {
			differs |= le.Uint64(data[stored+4+at:stored+12+at]) ^ le.Uint64(head[at:at+8])
		}
		value := data[keyEnd : keyEnd+5]
		size := int(be.Uint32(value))
		if differs != 0 || size == 0 || size > len(data)-keyEnd-4 || value[4] != 0 && (value[4] != 1 || size > 1) {
			break
		}
		end := keyEnd + 4 + size
		if usual != nil && (!usual[0].Fits(data[stored+4+len(head):keyEnd]) || !usual[1].Fits(data[keyEnd+5:end])) {
			break
		}
		stored = end
	}
	return rows, stored
}

func (e *Entry) fold(rows, bytes int, stored []byte, framing framing) {
	e.MapKey, e.Value, e.Flags, e.Folded, e.Omitted, e.stored, e.framing = nil, nil, FoldedRows, rows-1, bytes, stored, framing
}

// yieldFolded leaves e ready for the next row. With a nil yield it does only that.
func (e *Entry) yieldFolded(yield func(*Entry, error) bool) bool {
	more := yield == nil || yield(e, nil)
	e.Flags, e.Folded, e.Omitted = 0, 0, 0
	return more
}
