package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint"
)

// diffUnit is rows of both sides that can match only each other.
type diffUnit struct {
	operator *operatorPair
	splits   [2][]savepoint.Split
	// aligned means that a key lies in the same key group on both sides.
	aligned bool
}

func (u *diffUnit) bytes(side int) (total int64) {
	for _, split := range u.splits[side] {
		total += split.Bytes
	}
	return total
}

func (d *differ) plan(ctx context.Context) error {
	byID, err := d.pairOperators()
	if err != nil {
		return err
	}
	selected := savepoint.Query{
		Handles: func(h *savepoint.Handle) bool { return byID[h.Operator.ID] != nil },
		States:  func(s *savepoint.State) bool { return d.options.State == "" || s.Name == d.options.State },
	}
	for side, sp := range d.snapshots {
		splits, err := sp.Splits(ctx, selected)
		if err != nil {
			return err
		}
		for _, split := range splits {
			if err := d.addSplit(ctx, byID[split.Handle.Operator.ID], side, split, selected.States); err != nil {
				return err
			}
		}
	}
	if d.options.State != "" && len(d.pairs) == 0 {
		return fmt.Errorf("state %q is in neither snapshot. \"stateinspect info PATH\" lists the states", d.options.State)
	}
	for _, op := range d.operators {
		if err := d.planOperator(ctx, op); err != nil {
			return err
		}
	}
	return nil
}

func (d *differ) planOperator(ctx context.Context, op *operatorPair) error {
	old, now := op.sides[oldSide], op.sides[newSide]
	aligned := old == nil || now == nil || old.MaxParallelism == now.MaxParallelism
	for _, pair := range op.states {
		pair.compareTypes(op.keyInferred)
		aligned = aligned && len(pair.types[savepoint.PartKey]) == 1
	}
	for _, pair := range op.states {
		if aligned && len(op.layouts) == 1 {
			pair.allowRuns(op.layouts[0])
		}
	}
	if err := d.rankCopies(ctx, op); err != nil {
		return err
	}
	keyed, unkeyed := &diffUnit{operator: op}, &diffUnit{operator: op}
	for side, splits := range op.splits {
		for _, split := range splits {
			unit := unkeyed
			if split.Handle.Keyed() {
				unit = keyed
			}
			unit.splits[side] = append(unit.splits[side], split)
		}
	}
	if d.units = append(d.units, unkeyed); !aligned {
		d.units = append(d.units, keyed)
		return nil
	}
	return d.addByKeyGroups(ctx, keyed, cmp.Or(old, now).MaxParallelism)
}

func (d *differ) rankCopies(ctx context.Context, op *operatorPair) error {
	for side, operator := range op.sides {
		isBroadcast := func(p *statePair) bool { return p.Kind == savepoint.KindBroadcast && p.states[side] != nil }
		if !slices.ContainsFunc(op.states, isBroadcast) {
			continue
		}
		distinct, err := distinctCopies(ctx, d.snapshots[side], operator, new(savepoint.Losses)) // The comparison meets the same losses.
		if err != nil {
			return err
		}
		for _, pair := range op.states {
			pair.copyRanks[side] = map[int]int64{}
			for rank, c := range distinct[pair.State] {
				pair.copyRanks[side][c.subtasks[0]] = int64(rank)
			}
		}
	}
	return nil
}

// addByKeyGroups cuts an operator's keyed state into runs of key groups that are small enough for the processor's cache.
func (d *differ) addByKeyGroups(ctx context.Context, whole *diffUnit, keyGroups int) error {
	target := min(d.budget/16, 1<<20)
	sizes, bySplit := make([]int64, keyGroups), [2][][]int64{}
	for side, splits := range whole.splits {
		var groups []int64
		for i, split := range splits {
			h := split.Handle
			if i == 0 || h != splits[i-1].Handle {
				var err error
				if groups, _, err = h.KeyGroupBytes(ctx); err != nil {
					return err
				}
			}
			bySplit[side] = append(bySplit[side], groups)
			for group := split.KeyGroups.First; group <= split.KeyGroups.Last; group++ {
				sizes[group] += groups[group-h.KeyGroups.First]
			}
		}
	}
	var run keygroup.Range
	var bytes int64
	for run.Last = range sizes {
		if bytes += sizes[run.Last]; bytes < target && run.Last < keyGroups-1 {
			continue
		}
		unit := &diffUnit{operator: whole.operator, aligned: true}
		for side, splits := range whole.splits {
			for i, split := range splits {
				if split.KeyGroups, split.Bytes = split.KeyGroups.Intersect(run), 0; split.KeyGroups.Len() > 0 {
					for _, size := range bySplit[side][i][split.KeyGroups.First-split.Handle.KeyGroups.First:][:split.KeyGroups.Len()] {
						split.Bytes += size
					}
					unit.splits[side] = append(unit.splits[side], split)
				}
			}
		}
		d.units, run.First, bytes = append(d.units, unit), run.Last+1, 0
	}
	return nil
}
