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
	head      int  // a canonical map repeats so many bytes at the start of each key
	delimited bool // a canonical list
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
	const compared = 16 // as two words
	if cap(head) < compared {
		return 0, 0, 0
	}
	le, be := binary.LittleEndian, binary.BigEndian
	mask0, mask1 := lowBytes(len(head)), lowBytes(len(head)-8)
	word0, word1 := le.Uint64(head[:compared]), le.Uint64(head[8:compared])
	for rest := data; len(rest) >= 8 && cap(rest) >= 4+compared; rows++ {
		start := rest[:4+compared]
		keyEnd := 4 + int(be.Uint32(start))
		if (le.Uint64(start[4:])^word0)&mask0|(le.Uint64(start[12:])^word1)&mask1 != 0 || keyEnd <= 4+len(head) || keyEnd > len(rest)-5 {
			break
		}
		end := keyEnd + 4 + int(be.Uint32(rest[keyEnd:]))
		if end <= keyEnd+4 || end > len(rest) || rest[keyEnd+4] > 1 || len(head) > compared && string(rest[4+compared:4+len(head)]) != string(head[compared:]) {
			break
		}
		mapKey, value := rest[4+len(head):keyEnd], mapValue(rest[keyEnd+4:end])
		if f.Value != nil && (!f.MapKey.Passes(r, mapKey) || value != nil && !f.Value.Passes(r, value)) {
			break
		}
		rest, bytes, stored = rest[end:], bytes+len(mapKey)+len(value), stored+end
	}
	return rows, bytes, stored
}

// lowBytes masks the first n bytes of a little-endian word.
func lowBytes(n int) uint64 { return 1<<(8*max(n, 0)) - 1 }

func (e *Entry) fold(rows, bytes int, stored []byte, framing framing) {
	e.MapKey, e.Value, e.Flags, e.Folded, e.Omitted, e.stored, e.framing = nil, nil, FoldedRows, rows-1, bytes, stored, framing
}

// yieldFolded leaves e ready for the next row. With a nil yield it does only that.
func (e *Entry) yieldFolded(yield func(*Entry, error) bool) bool {
	more := yield == nil || yield(e, nil)
	e.Flags, e.Folded, e.Omitted = 0, 0, 0
	return more
}
