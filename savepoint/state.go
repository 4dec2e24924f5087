package savepoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Kind is the kind of a state and of its rows. It prints and marshals as in a row's "kind",
// and its method Keyed tells whether such rows have a key.
type Kind = layout.Kind

// The kinds.
const (
	KindValue         = layout.KindValue
	KindList          = layout.KindList
	KindMap           = layout.KindMap
	KindReducing      = layout.KindReducing
	KindAggregating   = layout.KindAggregating
	KindTimer         = layout.KindTimer
	KindOperatorList  = layout.KindOperatorList
	KindOperatorUnion = layout.KindOperatorUnion
	KindBroadcast     = layout.KindBroadcast
	KindCoordinator   = layout.KindCoordinator
	KindRaw           = layout.KindRaw
)

// State is one named state of an operator. Each subtask describes its states for itself, so one
// state may have several of these: tell them apart by name and kind, not by address.
type State struct {
	Operator *Operator
	Name     string // empty for the coordinator's
	Kind     Kind
	// TTL is true if each value carries the time of its last access. The time to live is not stored.
	TTL bool
	// Async is true for state of the asynchronous API of Flink 2.x.
	Async bool

	// The types of a row's parts; nil where rows have no such part, as with the void namespace.
	// Value is that of one list element or map value.
	Key, Namespace, MapKey, Value *value.Shape

	stored   *layout.State
	hasher   serde.Hasher
	jsonHead []byte
}

func (op *Operator) stateOf(stored *layout.State) *State {
	if state, ok := op.states.Load(stored); ok {
		return state.(*State)
	}
	state := &State{
		Operator: op, Name: stored.Name, Kind: stored.Kind, TTL: stored.TTL,
		Async: stored.Info != nil && stored.Info.Backend == layout.BackendAsyncKeyValue,
		Key:   shapeOf(stored.Key), MapKey: shapeOf(stored.MapKey), Value: shapeOf(stored.Value),
		stored: stored, hasher: serde.HasherOf(stored.Key),
	}
	if !stored.VoidNamespace() {
		state.Namespace = shapeOf(stored.Namespace)
	}
	state.jsonHead = state.appendJSONHead(nil)
	first, _ := op.states.LoadOrStore(stored, state)
	return first.(*State)
}

func shapeOf(typ serde.Type) *value.Shape {
	if typ == nil {
		return nil
	}
	return typ.Shape()
}

// Label is "operator/state", for messages.
func (s *State) Label() string { return s.Operator.Label() + "/" + cmp.Or(s.Name, s.Kind.String()) }

// Hashable reports whether the Java hashCode of the state's keys follows from their bytes.
func (s *State) Hashable() bool { return s.hasher != nil }

// Snapshot returns a serializer snapshot as Flink stored it, or nil. The roles are
// "VALUE_SERIALIZER", "NAMESPACE_SERIALIZER", "KEY_SERIALIZER" and "USER_KEY_SERIALIZER".
func (s *State) Snapshot(role string) []byte {
	if s.stored.Info != nil {
		if snapshot := s.stored.Info.Snapshot(role); snapshot != nil {
			return snapshot.Raw
		}
	}
	return nil
}

// States lists the operator's states once each, by name. It reads the header of every handle, and
// a state's types take in the subclasses that any subtask knows. If a header cannot be read, it
// returns the states of the others along with the [ReadError].
func (op *Operator) States(ctx context.Context) ([]*State, error) {
	failure := openAll(ctx, op.Handles)
	type identity struct {
		name string
		kind Kind
	}
	merged, seen := map[identity]*State{}, map[*layout.State]bool{}
	for _, h := range op.Handles {
		source := h.opened()
		if source == nil {
			continue
		}
		for _, stored := range source.Describe().States {
			if id := (identity{stored.Name, stored.Kind}); !seen[stored] {
				seen[stored], merged[id] = true, mergeStates(merged[id], op.stateOf(stored))
			}
		}
	}
	return slices.SortedFunc(maps.Values(merged), func(a, b *State) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	}), failure
}

func mergeStates(a, b *State) *State {
	if a == nil {
		return b
	}
	merged := *a
	merged.Key, merged.Namespace = value.Merge(a.Key, b.Key), value.Merge(a.Namespace, b.Namespace)
	merged.MapKey, merged.Value = value.Merge(a.MapKey, b.MapKey), value.Merge(a.Value, b.Value)
	return &merged
}

// Decode adds to tape a part that was kept as [Row.Bytes], and returns it. The value borrows data.
func (s *State) Decode(p Part, data []byte, tape *value.Tape) (value.Value, error) {
	typ := [...]serde.Type{s.stored.Key, s.stored.Namespace, s.stored.MapKey, s.stored.Value}[p]
	if typ == nil {
		return value.Value{}, nil
	}
	mark := tape.Mark()
	if err := serde.DecodeWhole(new(wire.Reader), typ, data, tape); err != nil {
		return value.Value{}, fmt.Errorf("%s: a %s does not decode as %s (%w)", s.Label(), p, typ.Shape(), err)
	}
	return tape.Value(mark), nil
}

// RawValue is the type of the state's values under [Query.Raw].
func (s *State) RawValue() *value.Shape {
	if s.TTL || s.stored.Stored == s.stored.Value {
		return s.Value
	}
	return shapeOf(s.stored.Stored)
}
