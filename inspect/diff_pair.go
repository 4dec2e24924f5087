package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// operatorPair is an operator in both snapshots. A side that lacks it is nil.
type operatorPair struct {
	sides  [2]*savepoint.Operator
	label  string
	states []*statePair
	splits [2][]savepoint.Split
	// keyInferred means that a side stores no key type, so only the keys' bytes can be compared.
	keyInferred bool
	// layouts has those of the keyed handles, once each.
	layouts []savepoint.Layout
	// scattered means that the sides have their keys in such different orders that bundles do not pay.
	scattered atomic.Bool
}

// statePair is a state in both snapshots.
type statePair struct {
	StateDiff
	index  int
	states [2]*savepoint.State // nil on a side that lacks it
	// types has one of each type that the headers give a part.
	types [savepoint.PartValue + 1][]*value.Shape
	// normalized marks the parts that identify a row by their normal JSON, since equal bytes would not do.
	normalized [savepoint.PartValue + 1]bool
	// storedAlike means that all headers have the same serializers, byte for byte.
	storedAlike bool
	// folds means that a key's list or map may be compared as runs of bytes, and bundles that whole keys may.
	folds, bundles bool
	// copyRanks numbers the distinct copies of a broadcast state, by their first subtasks.
	copyRanks [2]map[int]int64
}

// form is a state as one header describes it.
type form struct {
	index     int
	pair      *statePair
	state     *savepoint.State
	valueType int // among the pair's types
}

func (d *differ) pairOperators() (map[savepoint.OperatorID]*operatorPair, error) {
	var only *savepoint.Operator
	if name := d.options.Operator; name != "" {
		var err error
		if only, err = d.snapshots[oldSide].Operator(name); errors.Is(err, savepoint.ErrNoMatch) {
			only, err = d.snapshots[newSide].Operator(name)
		}
		if err != nil {
			return nil, err
		}
	}
	byID := map[savepoint.OperatorID]*operatorPair{}
	for side, sp := range d.snapshots {
		for _, op := range sp.Operators {
			if only != nil && op.ID != only.ID {
				continue
			}
			if byID[op.ID] == nil {
				byID[op.ID] = &operatorPair{label: op.Label()}
				d.operators = append(d.operators, byID[op.ID])
			}
			if byID[op.ID].sides[side] = op; op.UID != "" {
				byID[op.ID].label = op.UID
			}
		}
	}
	return byID, nil
}

func (d *differ) addSplit(ctx context.Context, op *operatorPair, side int, split savepoint.Split, selects func(*savepoint.State) bool) error {
	header, err := split.Handle.Header(ctx)
	if err != nil {
		return err
	}
	op.splits[side], op.keyInferred = append(op.splits[side], split), op.keyInferred || header.KeyInferred
	if split.Handle.Slot == savepoint.SlotKeyed && !slices.Contains(op.layouts, header.Layout) {
		op.layouts = append(op.layouts, header.Layout)
	}
	for _, state := range header.States {
		if d.formOf[side][state] != nil || !selects(state) {
			continue
		}
		f := &form{index: len(d.forms), pair: d.pairOf(op, state), state: state}
		f.pair.states[side] = cmp.Or(f.pair.states[side], state)
		f.pair.storedAlike = f.pair.storedAlike && sameSerializers(state, cmp.Or(f.pair.states[:]...))
		for p, shape := range partShapes(state) {
			f.valueType = f.pair.noteType(savepoint.Part(p), shape) // The value comes last.
		}
		d.forms, d.formOf[side][state] = append(d.forms, f), f
	}
	return nil
}

func (d *differ) pairOf(op *operatorPair, state *savepoint.State) *statePair {
	for _, pair := range op.states {
		if pair.State == state.Name && pair.Kind == state.Kind {
			return pair
		}
	}
	pair := &statePair{index: len(d.pairs), storedAlike: true, StateDiff: StateDiff{Operator: state.Operator.ID, Label: op.label, State: state.Name, Kind: state.Kind}}
	d.pairs, op.states = append(d.pairs, pair), append(op.states, pair)
	return pair
}

func (p *statePair) noteType(part savepoint.Part, shape *value.Shape) int {
	i := slices.IndexFunc(p.types[part], func(known *value.Shape) bool { return len(shapeChanges("", known, shape)) == 0 })
	if i < 0 {
		i, p.types[part] = len(p.types[part]), append(p.types[part], shape)
	}
	p.normalized[part] = p.normalized[part] || i > 0 || !hasOneEncoding(shape)
	return i
}

func sameSerializers(a, b *savepoint.State) bool {
	return !slices.ContainsFunc([]string{layout.RoleNamespace, layout.RoleUserKey, layout.RoleValue}, func(role string) bool {
		return !bytes.Equal(a.Snapshot(role), b.Snapshot(role))
	})
}

// allowRuns is for a layout that both sides have. Equal rows must have equal bytes, around them too.
func (p *statePair) allowRuns(stored savepoint.Layout) {
	if slices.Contains(p.states[:], nil) || !p.storedAlike || len(p.types[savepoint.PartValue]) != 1 || slices.Contains(p.normalized[:savepoint.PartValue], true) {
		return
	}
	switch stored {
	case savepoint.LayoutCanonical:
		p.bundles = p.Kind.Keyed() && p.Kind != savepoint.KindTimer && p.states[oldSide].Namespace == nil
		fallthrough
	case savepoint.LayoutHeap:
		p.folds = p.Kind == savepoint.KindList || p.Kind == savepoint.KindMap
	case savepoint.LayoutRocksDB, savepoint.LayoutForSt:
		p.folds = p.Kind == savepoint.KindList
	}
}

func (p *statePair) compareTypes(keyInferred bool) {
	old, now := p.states[oldSide], p.states[newSide]
	if keyInferred {
		p.types[savepoint.PartKey], p.normalized[savepoint.PartKey] = p.types[savepoint.PartKey][:1], false
	}
	if old == nil || now == nil {
		return
	}
	for part, shape := range partShapes(old) {
		if len(p.types[part]) > 1 {
			p.TypeChanges = append(p.TypeChanges, shapeChanges(savepoint.Part(part).String(), shape, partShapes(now)[part])...)
		}
	}
	if old.TTL != now.TTL {
		p.TypeChanges = append(p.TypeChanges, map[bool]string{true: "TTL: added", false: "TTL: removed"}[now.TTL])
	}
}
