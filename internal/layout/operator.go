package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// ungrouped is a source that has no key groups.
type ungrouped struct {
	Description
	blob storage.Blob
}

func (u *ungrouped) Describe() *Description { return &u.Description }

func (*ungrouped) GroupSizes(context.Context) ([]int64, bool, error) { return nil, false, nil }

// operatorState is one subtask's lists and broadcast maps. _metadata has an offset for each
// element of a list, and one for each map.
type operatorState struct {
	ungrouped
	lists []storedList // in stream order
}

type storedList struct {
	state    *State
	elements []extent
}

// KindOf returns the kind of the operator state that has a mode.
func KindOf(mode metadata.Mode) Kind {
	return [...]Kind{metadata.ModeSplit: KindOperatorList, metadata.ModeUnion: KindOperatorUnion, metadata.ModeBroadcast: KindBroadcast}[mode]
}

// elementExtents bounds each element of each state, in the handle's order.
func elementExtents(handle *metadata.OperatorState, size int64) ([][]extent, error) {
	var offsets []int64
	for _, state := range handle.States {
		if len(offsets) == 0 {
			offsets = slices.Clip(state.Offsets) // One list of millions needs no copy.
		} else {
			offsets = append(offsets, state.Offsets...)
		}
	}
	if len(offsets) > 0 && slices.Min(offsets) < 0 {
		return nil, errors.New("_metadata has a negative offset for an operator state element")
	}
	all, err := extentsOf(offsets, 0, size)
	if err != nil {
		return nil, err
	}
	extents := make([][]extent, len(handle.States))
	for i, state := range handle.States {
		extents[i], all = all[:len(state.Offsets)], all[len(state.Offsets):]
	}
	return extents, nil
}

// ElementSizes gives the stored bytes of each element of each state, from _metadata alone.
// Elements that share an offset share its bytes evenly.
func ElementSizes(handle *metadata.OperatorState) ([][]int64, error) {
	if len(handle.States) == 0 || handle.Stream == nil {
		return make([][]int64, len(handle.States)), nil
	}
	extents, err := elementExtents(handle, handle.Stream.Size)
	sizes := make([][]int64, len(handle.States))
	for i, elements := range extents {
		sizes[i] = slices.Grow(sizes[i], len(elements))
		for len(elements) > 0 {
			n := 1
			for n < len(elements) && elements[n] == elements[0] {
				n++
			}
			for share := range int64(n) {
				sizes[i] = append(sizes[i], (elements[0].end-elements[0].start+share)/int64(n))
			}
			elements = elements[n:]
		}
	}
	return sizes, err
}

// OpenOperator opens a handle from the managed operator slot, or with raw from the raw one, which has no header.
func (o *Opener) OpenOperator(ctx context.Context, handle *metadata.OperatorState, raw bool) (Source, error) {
	source := &operatorState{ungrouped: ungrouped{Description: Description{Format: OperatorLists}}}
	if len(handle.States) == 0 {
		return source, nil
	}
	var err error
	if source.blob, err = o.Resolve(ctx, handle.Stream); err != nil {
		return nil, err
	}
	extents, err := elementExtents(handle, source.blob.Size)
	if err != nil {
		return nil, faultAt(source.blob, 0, err)
	}
	if raw {
		source.Format = RawOperator
		for _, stored := range handle.States {
			source.States = append(source.States, rawState(stored.Name, KindRaw, serde.Opaque("raw operator state", serde.Variable)))
		}
	} else {
		headerSize := source.blob.Size
		for _, elements := range extents {
			for _, e := range elements {
				headerSize = min(headerSize, e.start)
			}
		}
		h, err := o.readHeader(ctx, source.blob, headerSize, false)
		if err != nil {
			return nil, err
		}
		source.Compressed, source.States = h.compressed, h.states
	}
	return source, source.pairWithHeader(handle, extents)
}

func (o *operatorState) pairWithHeader(handle *metadata.OperatorState, extents [][]extent) error {
	for i, stored := range handle.States {
		index := slices.IndexFunc(o.States, func(s *State) bool { return s.Name == stored.Name })
		if index < 0 {
			return faultAt(o.blob, 0, fmt.Errorf("_metadata lists state %q, which the header lacks", stored.Name))
		}
		switch kind := o.States[index].Kind; {
		case kind != KindRaw && kind != KindOf(stored.Mode):
			return faultAt(o.blob, 0, fmt.Errorf("_metadata has %q as %s state, and the header as %s", stored.Name, KindOf(stored.Mode), kind))
		case kind == KindBroadcast && len(stored.Offsets) != 1:
			return faultAt(o.blob, 0, fmt.Errorf("_metadata has %d offsets for the broadcast state %q, which takes one", len(stored.Offsets), stored.Name))
		}
		if elements := extents[i]; len(elements) > 0 {
			o.lists = append(o.lists, storedList{o.States[index], elements})
			o.WrongOffsets = o.WrongOffsets || o.Compressed && len(slices.Compact(slices.Clone(elements))) < len(elements)
		}
	}
	if len(handle.States) != len(o.States) {
		return faultAt(o.blob, 0, fmt.Errorf("_metadata lists %d states, and the header %d", len(handle.States), len(o.States)))
	}
	slices.SortFunc(o.lists, func(a, b storedList) int { return cmp.Compare(a.elements[0].start, b.elements[0].start) })
	return nil
}

func (o *operatorState) Scan(ctx context.Context, request Request) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		s := newStream(ctx, o.blob, o.blob.Size, request.Progress)
		defer s.close()
		out := &sequence{yield: yield}
		for _, list := range o.lists {
			if !request.wants(list.state) {
				continue
			}
			out.begin(list.state)
			err := o.scanList(s, out, list)
			if out.stopped || err != nil && (!yield(nil, s.fault(list.state, -1, err)) || s.broken != nil) {
				return
			}
		}
	}
}

func (o *operatorState) scanList(s *stream, out *sequence, list storedList) error {
	isMap := list.state.Kind == KindBroadcast
	if isMap || o.Compressed {
		// Flink 1.18.1 gets all but the first offset of a compressed list wrong, so decode in sequence.
		r := s.open(extent{list.elements[0].start, list.elements[len(list.elements)-1].end}, o.Compressed)
		if isMap {
			out.pairs(r, r.Count(1), false)
		} else {
			out.elements(r, len(list.elements))
		}
		switch opaque := r.FailedWith(serde.ErrOpaque); {
		case out.stopped:
			return nil
		case !opaque:
			r.ExpectEnd()
			return r.Err()
		case isMap || o.WrongOffsets:
			r.Rewind()
			out.entry.MapKey, out.entry.Value, out.entry.Flags = nil, r.Rest(), Unsplit
			out.emit(r)
			return r.Err()
		}
		r.Rewind()
	}
	for e := &out.entry; e.Index < len(list.elements); e.Index++ {
		element := list.elements[e.Index]
		if next := e.Index + 1; next < len(list.elements) && list.elements[next] == element {
			element.end = element.start // It takes no bytes.
		}
		r := s.open(element, o.Compressed)
		if e.Value = r.Rest(); !out.emit(r) {
			return r.Err()
		}
	}
	return nil
}

// coordinator is the one blob that an operator keeps on the JobManager.
type coordinator struct{ ungrouped }

// OpenCoordinator opens an operator's coordinator state.
func (o *Opener) OpenCoordinator(ctx context.Context, handle *metadata.Stream) (Source, error) {
	blob, err := o.Resolve(ctx, handle)
	state := rawState("", KindCoordinator, serde.Unframed())
	state.Value = o.wrap(state)
	return &coordinator{ungrouped{Description{Format: CoordinatorBlob, States: []*State{state}}, blob}}, err
}

func (c *coordinator) Scan(ctx context.Context, request Request) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		if !request.wants(c.States[0]) {
			return
		}
		entry := &Entry{State: c.States[0], Value: make([]byte, c.blob.Size), Run: 1}
		if err := c.blob.ReadAt(ctx, entry.Value, 0); err != nil {
			yield(nil, faultAt(c.blob, -1, err))
			return
		}
		yield(entry, nil)
	}
}
