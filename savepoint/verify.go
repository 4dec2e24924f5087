package savepoint

import (
	"context"
	"errors"
	"iter"
	"math"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Checksums compares all of the handle's files with the checksums in them, dead data included, and
// returns a [ReadError] for each damaged file. Only RocksDB and ForSt files have any that a scan passes over.
func (h *Handle) Checksums(ctx context.Context) []error {
	source, err := h.open(ctx)
	if err != nil {
		return []error{err}
	}
	checked, ok := source.(interface{ Check(context.Context) []error })
	if !ok {
		return nil
	}
	faults := checked.Check(ctx)
	for i, err := range faults {
		faults[i] = h.readError(ctx, err)
	}
	return faults
}

// RowChecker tests the rows of one split, faster than decoding each part would. The zero value is ready.
type RowChecker struct {
	plans  map[*State]*checkPlan
	plan   *checkPlan
	run    uint64
	json   []byte
	reader wire.Reader
}

// checkPlan has nil for a part that the state lacks.
type checkPlan struct {
	state                          *State
	key, namespace, mapKey, stored *serde.Checker
	hasher                         serde.Hasher // nil unless the hash is certain
}

func (c *RowChecker) planOf(state *State) *checkPlan {
	plan := c.plans[state]
	if plan != nil {
		return plan
	}
	types := state.stored
	plan = &checkPlan{state: state, key: serde.NewChecker(types.Key), mapKey: serde.NewChecker(types.MapKey), hasher: serde.CertainHasher(types.Key)}
	if state.Namespace != nil {
		plan.namespace = serde.NewChecker(types.Namespace)
	}
	if state.TTL {
		plan.stored = serde.NewChecker(types.Stored)
	} else {
		plan.stored = serde.NewChecker(types.Value) // That of a connector knows more than the stored type.
	}
	if c.plans == nil {
		c.plans = map[*State]*checkPlan{}
	}
	c.plans[state] = plan
	return plan
}

// Rows is like [Split.Rows], but faster for rows that only go to Check: one may stand for several
// that decode, as [Row.Count] tells, and a large value is not held in memory.
func (c *RowChecker) Rows(ctx context.Context, split Split) iter.Seq2[*Row, error] {
	return split.StoredRows(ctx, func(state *State) layout.Folding {
		plan := c.planOf(state)
		return layout.Folding{Value: plan.stored, MapKey: plan.mapKey, KeysUpTo: math.MaxInt, Key: func(key []byte, keyGroup int, _ bool) bool {
			return plan.key.Passes(&c.reader, key) && plan.homeOf(&c.reader, key, keyGroup) == keyGroup
		}}
	})
}

// homeOf returns the key group that a key belongs in, or own if that is not certain.
func (p *checkPlan) homeOf(r *wire.Reader, key []byte, own int) int {
	if p.hasher != nil {
		r.Reset(key)
		if hash := p.hasher.HashCode(r); !r.Failed() {
			return keygroup.Of(hash, p.state.Operator.MaxParallelism)
		}
	}
	return own
}

// Check fails with a [ReadError] if a part of the row does not decode. Otherwise it returns the key
// group that the row belongs in. That differs from its own only at a key's first row, and only if its hash is certain.
func (c *RowChecker) Check(r *Row) (keyGroup int, err error) {
	e, keyGroup := r.entry, r.KeyGroup
	if c.plan == nil || c.plan.state != r.State {
		c.plan, c.run = c.planOf(r.State), 0
	}
	plan := c.plan
	if c.run != e.Run && e.Key != nil {
		c.run = e.Run
		if keyGroup, err = c.checkKey(r); err != nil {
			return r.KeyGroup, err
		}
	}
	if e.MapKey != nil && !plan.mapKey.Passes(&r.reader, e.MapKey) {
		if err := c.decode(r, PartMapKey); err != nil {
			return keyGroup, err
		}
	}
	switch {
	case e.Flags&(layout.FoldedRows|layout.Checked) != 0 || plan.stored == nil:
	case e.Large != nil:
		err = c.checkLarge(r)
	case !plan.stored.Passes(&r.reader, e.Value):
		err = c.decode(r, PartValue)
	}
	return keyGroup, err
}

func (c *RowChecker) checkKey(r *Row) (keyGroup int, err error) {
	e, plan := r.entry, c.plan
	if plan.key == nil || e.Flags&layout.UnsplitKey != 0 {
		return r.KeyGroup, nil
	}
	if !plan.key.Passes(&r.reader, e.Key) {
		err = c.decode(r, PartKey)
	}
	if err == nil && plan.namespace != nil && !plan.namespace.Passes(&r.reader, e.Namespace) {
		err = c.decode(r, PartNamespace)
	}
	return plan.homeOf(&r.reader, e.Key, r.KeyGroup), err
}

// checkLarge leaves it to the scan to report a value that is not all there.
func (c *RowChecker) checkLarge(r *Row) error {
	if !c.plan.stored.Complete {
		if !r.entry.LoadLarge() {
			return nil
		}
		return c.decode(r, PartValue)
	}
	stream := r.entry.Large.Reader
	c.plan.stored.Strict.Decode(stream, nil)
	stream.ExpectEnd()
	failure, opaque := stream.Err(), stream.FailedWith(serde.ErrOpaque)
	if failure == nil || !r.entry.Large.Finish() || opaque {
		return nil
	}
	typ, _ := r.part(PartValue)
	return r.undecodable(PartValue, typ, errors.Unwrap(failure))
}

// decode has the last word on a part that its checker did not pass.
func (c *RowChecker) decode(r *Row, p Part) error {
	typ, data := r.part(p)
	if len(data) <= value.DrainSize {
		r.onTape = true
		return r.write(p, typ, data)
	}
	// A tape takes many times the size of a value, where JSON can be thrown away as it comes.
	out, err := r.appendPart(c.json[:0], p, func(out []byte) []byte { return out[:0] })
	c.json = out
	return err
}

// HashCertain is like [State.Hashable], but false of keys with a Row in them: their hash depends on how the job built them.
func (s *State) HashCertain() bool { return serde.CertainHasher(s.stored.Key) != nil }
