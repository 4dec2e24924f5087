package layout

import (
	"bytes"
	"context"
	"iter"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// heap is the heap backend's native format. A key group is its number and then, for each state, an
// ID and a count of entries. Nothing has a length, so every value must be measured.
type heap struct {
	*groupStream
	maxParallelism int
	mayRunOn       bool // key groups of other subtasks may follow the last one; see openBase
}

func (h *heap) Scan(ctx context.Context, request Request) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		h.eachGroup(ctx, request, yield, func(s *stream) groupReader {
			scan := &heapScan{heap: h, sequence: sequence{yield: yield, head: newHead()}, request: request, stream: s}
			return scan.group
		})
	}
}

type heapScan struct {
	*heap
	sequence
	request Request
	stream  *stream
	folder  folder
	seen    []bool // by state ID, in the current group
	// What a resync has proved, as offsets: where the current state ends (0 if not known), and its unmeasurable values.
	stateEnd int64
	cuts     []int64
}

func (h *heapScan) group(keyGroup int, e extent) (more bool, fault *Fault) {
	stored := h.stream.seek(e)
	stored.Expect(int32(keyGroup), "key group")
	h.entry.KeyGroup = keyGroup
	h.seen = append(h.seen[:0], make([]bool, len(h.States))...)
	for i := 0; i < len(h.States) && !stored.Failed(); i++ {
		r := stored
		if h.Compressed { // Each state has a Snappy stream of its own, which does give it a border.
			r = h.stream.inflate(true)
		}
		state := h.nextState(r)
		if state == nil {
			return true, h.stream.fault(nil, keyGroup, r.Err())
		}
		h.muted = !h.request.wants(state)
		if !h.muted || !h.Compressed {
			if left := h.entries(r, state); r.FailedWith(serde.ErrOpaque) {
				h.reportHidden(r, state, left)
			} else if h.Compressed && !h.stopped {
				r.ExpectEnd()
			}
		}
		if h.Compressed && !h.stopped {
			discard(r)
		}
		switch {
		case h.stopped:
			return false, nil
		case r.FailedWith(serde.ErrOpaque):
			return true, nil
		case r.Failed():
			return true, h.stream.fault(state, keyGroup, r.Err())
		}
	}
	if stored.ExpectEnd(); stored.Failed() {
		return true, h.stream.fault(nil, keyGroup, stored.Err())
	}
	return true, nil
}

func discard(r *wire.Reader) {
	for !r.AtEnd() {
		r.Skip(len(r.Buffered()))
	}
}

func (h *heapScan) nextState(r *wire.Reader) *State {
	id := int(r.U16())
	if id >= len(h.States) || h.seen[id] {
		r.Failf("state number %d is repeated, or not among the header's %d", id, len(h.States))
	}
	if r.Failed() {
		return nil
	}
	h.seen[id] = true
	return h.States[id]
}

// entries reads a state's entries, and returns how many are unread.
func (h *heapScan) entries(r *wire.Reader, state *State) int {
	e := &h.entry
	h.stateEnd, h.cuts = 0, nil
	for left := r.Count(1); left > 0; left-- {
		h.begin(state)
		if state.Kind == KindTimer {
			e.Timestamp = int64(uint64(r.I64()) ^ signBit)
			e.Key, e.Namespace = h.readPair(r, state.Key, state.Namespace)
			h.emit(r)
		} else {
			e.Namespace, e.Key = h.readPair(r, state.Namespace, state.Key)
			h.value(r, state, left-1)
		}
		if r.Failed() || h.stopped {
			return left
		}
	}
	return 0
}

func (h *heapScan) value(r *wire.Reader, state *State, following int) {
	switch {
	case r.Failed():
	case state.Kind == KindList || state.Kind == KindMap:
		h.collection(r, state)
	case h.checkedValue(r, state):
		h.emit(r)
	default:
		if h.entry.Value = measure(r, state.Stored); r.FailedWith(serde.ErrOpaque) {
			h.entry.Value = h.unmeasurableValue(r, state, following)
		}
		h.emit(r)
	}
}

// checkedValue checks a value as it measures it, if the request has a check and the value passes.
func (h *heapScan) checkedValue(r *wire.Reader, state *State) bool {
	if !h.folder.folds(&h.request, state) || h.folder.folding.Value == nil {
		return false
	}
	if h.entry.Value = measure(r, h.folder.folding.value); r.Failed() {
		r.Rewind()
		return false
	}
	h.entry.Flags = Checked
	return true
}

// collection reads a key's list or map.
func (h *heapScan) collection(r *wire.Reader, state *State) {
	e, folds, yield := &h.entry, h.folder.folds(&h.request, state), h.yield
	if h.muted {
		yield = nil
	}
	for left := r.Count(1); left > 0 && !r.Failed() && !h.stopped; {
		single := left
		if folds {
			if rows := h.folder.foldValues(e, r, false, left); rows > 0 {
				h.stopped, left = !e.yieldFolded(yield), left-rows
				if state.Kind == KindList {
					e.Index += rows
				}
				continue
			}
			single = 1
		}
		if left -= single; state.Kind == KindList {
			h.elements(r, e.Index+single)
		} else {
			h.pairs(r, single, true)
		}
	}
}

// unmeasurableValue reads the value that r has failed on, if its end can be proved. Otherwise r stays failed.
func (h *heapScan) unmeasurableValue(r *wire.Reader, state *State, following int) []byte {
	r.Rewind()
	if h.cuts == nil {
		if search := h.findStateEnd(r); search != nil && !h.muted {
			cuts, _ := search.cuts(state, following, int(h.stateEnd-r.Offset()))
			for _, cut := range cuts {
				h.cuts = append(h.cuts, r.Offset()+int64(cut))
			}
		}
	}
	if len(h.cuts) == 0 {
		r.Pin()
		r.Fail(serde.ErrOpaque)
		return nil
	}
	end := h.cuts[0]
	h.cuts = h.cuts[1:]
	return r.Bytes(int(end - r.Offset()))
}

// findStateEnd sets stateEnd, or to -1 if it cannot be proved, and then returns nil.
func (h *heapScan) findStateEnd(r *wire.Reader) *resync {
	h.stateEnd = -1
	start := r.Offset()
	for r.Pin(); r.Offset()-start <= maxResync && !r.AtEnd(); {
		r.Skip(len(r.Buffered()))
	}
	size, failed := r.Offset()-start, r.Failed()
	if r.Rewind(); size > maxResync || failed {
		return nil
	}
	if next := h.entry.KeyGroup + 1; h.mayRunOn && next > h.Groups.Last && bytes.Contains(r.Buffered()[:size], []byte{0, 0, byte(next >> 8), byte(next)}) {
		return nil // The next group may start there, so the end of the data proves nothing.
	}
	const triesPerByte = 256
	search := &resync{
		data: r.Buffered()[:size], states: h.States, hasher: serde.CertainHasher(h.Key.Type), keyGroup: h.entry.KeyGroup,
		maxParallelism: h.maxParallelism, budget: triesPerByte*int(size) + 1,
	}
	seen := h.seen
	if h.Compressed {
		seen = nil // The state has the stream to itself.
	}
	end, ok := search.end(seen)
	if !ok {
		return nil
	}
	h.stateEnd = start + int64(end)
	return search
}

// reportHidden yields the bytes behind an unmeasurable value, and says what they hide. If the
// state's end cannot be found, the rest of the group is lost too, and r stays failed.
func (h *heapScan) reportHidden(r *wire.Reader, state *State, left int) {
	if r.Rewind(); h.stateEnd == 0 && !h.Compressed {
		h.findStateEnd(r)
	}
	hidden := &HiddenError{}
	restLost := h.stateEnd < 0 && !h.Compressed
	for id, other := range h.States {
		if restLost && !h.seen[id] && h.request.wants(other) {
			hidden.States = append(hidden.States, other.Name)
		}
	}
	if !restLost && !h.Compressed {
		defer r.SetEnd(r.SetEnd(h.stateEnd))
	}
	if !h.muted {
		hidden.Entries = left
		h.chunks(r, state.remainder)
	}
	if !h.stopped && (hidden.Entries > 0 || len(hidden.States) > 0) {
		h.stopped = !h.yield(nil, &Fault{State: state, KeyGroup: h.entry.KeyGroup, Offset: -1, Err: hidden})
	}
	if restLost {
		r.Fail(serde.ErrOpaque)
	} else if !h.stopped {
		discard(r)
	}
}
