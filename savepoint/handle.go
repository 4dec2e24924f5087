package savepoint

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Slot is the part of an operator's state that a handle fills.
type Slot string

// The slots. The raw ones hold what an operator wrote in a format of its own, and heap timers.
const (
	SlotCoordinator Slot = "coordinator"
	SlotKeyed       Slot = "keyed"
	SlotRawKeyed    Slot = "raw-keyed"
	SlotOperator    Slot = "operator"
	SlotRawOperator Slot = "raw-operator"
)

// Handle is one piece of an operator's state.
type Handle struct {
	Operator *Operator
	Slot     Slot
	Subtask  int // -1 for the coordinator
	// KeyGroups is the range that a keyed handle covers.
	KeyGroups keygroup.Range
	// Bytes is its stored size.
	Bytes int64

	keyed *metadata.Keyed
	lists *metadata.OperatorState

	mu     sync.Mutex
	source layout.Source
}

// Keyed reports whether the handle is divided into key groups.
func (h *Handle) Keyed() bool { return h.keyed != nil }

// Layout is how a handle stores its state.
type Layout string

// The layouts of the keyed slot. In the other slots the layout has the slot's name.
const (
	LayoutCanonical = Layout(layout.Canonical)
	LayoutHeap      = Layout(layout.Heap)
	LayoutRocksDB   = Layout(layout.RocksDB)
	LayoutForSt     = Layout(layout.ForSt)
	LayoutChangelog = Layout(layout.Changelog)
)

// Header is what a handle says about itself.
type Header struct {
	Layout     Layout
	Compressed bool
	States     []*State
	// Key is the type of the keys, even if there is no state; nil if the handle has no keys.
	Key *value.Shape
	// KeyInferred marks a changelog that was never materialized, and so stores no key type. Key is
	// then one that every key's bytes and hash fit; the job's own may differ, as Tuple1<String> does from String.
	KeyInferred bool
	// WrongOffsets marks the compressed operator state of Flink 1.18.1. We read it
	// correctly; Flink fails on it, or silently restores wrong elements.
	WrongOffsets bool
}

// Header reads the handle's header, once. It fails with a [ReadError].
func (h *Handle) Header(ctx context.Context) (Header, error) {
	source, err := h.open(ctx)
	if err != nil {
		return Header{}, err
	}
	d := source.Describe()
	header := Header{Layout: Layout(d.Format), Compressed: d.Compressed, KeyInferred: d.KeyInferred, WrongOffsets: d.WrongOffsets}
	if d.Key != nil {
		header.Key = d.Key.Type.Shape()
	}
	for _, state := range d.States {
		header.States = append(header.States, h.Operator.stateOf(state))
	}
	return header, nil
}

// opened returns nil until the header has been read.
func (h *Handle) opened() layout.Source {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.source
}

func (h *Handle) open(ctx context.Context) (layout.Source, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.source != nil {
		return h.source, nil
	}
	var source layout.Source
	var err error
	switch op, opener := h.Operator, &h.Operator.sp.opener; h.Slot {
	case SlotCoordinator:
		source, err = opener.OpenCoordinator(ctx, op.meta.Coordinator)
	case SlotKeyed:
		source, err = opener.OpenKeyed(ctx, h.keyed, op.MaxParallelism)
	case SlotRawKeyed:
		source, err = opener.OpenRawKeyed(ctx, h.keyed)
	default:
		source, err = opener.OpenOperator(ctx, h.lists, h.Slot == SlotRawOperator)
	}
	if err != nil {
		return nil, h.readError(ctx, err)
	}
	h.source = source
	return source, nil
}

// KeyGroupBytes gives the stored size of each of the handle's key groups. Only RocksDB, ForSt and
// changelog state need more than the header for that, and their sizes are estimates.
func (h *Handle) KeyGroupBytes(ctx context.Context) (sizes []int64, estimated bool, err error) {
	source, err := h.open(ctx)
	if err != nil {
		return nil, false, err
	}
	if sizes, estimated, err = source.GroupSizes(ctx); err != nil {
		return nil, false, h.readError(ctx, err)
	}
	return sizes, estimated, nil
}

// List is one subtask's share of an operator state, as _metadata describes it.
type List struct {
	Name string
	// Kind is KindOperatorList, KindOperatorUnion or KindBroadcast.
	Kind Kind
	// ElementBytes is the stored size of each element. A broadcast state counts as one.
	ElementBytes []int64
}

// Lists describes the states of a handle in one of the operator slots, in stored order. It reads nothing.
func (h *Handle) Lists() ([]List, error) {
	if h.lists == nil {
		return nil, nil
	}
	sizes, err := layout.ElementSizes(h.lists)
	if err != nil {
		return nil, h.readError(context.Background(), err)
	}
	lists := make([]List, len(sizes))
	for i, state := range h.lists.States {
		lists[i] = List{Name: state.Name, Kind: layout.KindOf(state.Mode), ElementBytes: sizes[i]}
	}
	return lists, nil
}

// headerReaders is how many headers are read at once. It is latency that counts here, not cores.
const headerReaders = 16

// ReadHeaders reads the headers of all handles, many at once. It returns the first failure, but
// reads on, so later calls answer from memory for every handle that is whole.
func (sp *Savepoint) ReadHeaders(ctx context.Context) error {
	var handles []*Handle
	for _, op := range sp.Operators {
		handles = append(handles, op.Handles...)
	}
	return openAll(ctx, handles)
}

func openAll(ctx context.Context, handles []*Handle) error {
	handles = slices.DeleteFunc(slices.Clone(handles), func(h *Handle) bool { return h.opened() != nil })
	if len(handles) == 0 {
		return ctx.Err()
	}
	failures := make([]error, len(handles))
	err := scan.Each(ctx, handles, headerReaders, func(ctx context.Context, i int, h *Handle) error {
		_, failures[i] = h.open(ctx)
		return nil
	})
	return cmp.Or(err, cmp.Or(failures...))
}
