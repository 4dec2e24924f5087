package inspect

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/savepoint"
)

// recorder turns one split's rows into records.
type recorder struct {
	record
	normal normalizer
	text   []byte
	space  []byte // for a large value
	folded layout.Run
	err    error
}

func (u *unitJoin) hasRuns(pair *statePair) bool {
	return pair.folds && u.runs || pair.bundles && u.bundles
}

func (u *unitJoin) folding(f *form) layout.Folding {
	switch {
	case f == nil || !u.hasRuns(f.pair):
		return layout.Folding{Off: true}
	case f.pair.bundles && u.bundles:
		return layout.Folding{KeysUpTo: largestBundledKey, Key: joinsBundle}
	}
	return layout.Folding{}
}

func (u *unitJoin) sourceOf(split savepoint.Split, side int) recordSource {
	folding := func(state *savepoint.State) layout.Folding { return u.folding(u.formOf[side][state]) }
	return func(ctx context.Context, visit func(*record) error) error {
		var r recorder
		defer func() { u.large.returnSpace(r.space) }()
		var state *savepoint.State
		var f *form
		for row, err := range split.StoredRows(ctx, folding) {
			if err != nil {
				if err = u.hidden[side].absorb(err); err != nil {
					return err
				}
				continue
			}
			if row.State != state {
				state, f = row.State, u.formOf[side][row.State]
			}
			if f == nil { // The bytes of hidden rows.
				continue
			}
			position, counts := f.pair.position(row, side)
			if !counts {
				continue
			}
			if err := r.load(row, f, position); err != nil {
				return err
			}
			if row.Stored().Large != nil && !r.loadLarge(row.Stored(), side, &u.large) {
				continue // The scan says why.
			}
			if err := visit(&r.record); err != nil {
				return err
			}
		}
		return nil
	}
}

// position is false for a row of a broadcast copy that repeats an earlier one.
func (p *statePair) position(row *savepoint.Row, side int) (position int64, counts bool) {
	switch p.Kind {
	case savepoint.KindTimer:
		return row.Timestamp()
	case savepoint.KindList:
		return int64(row.Index), true
	case savepoint.KindBroadcast:
		position, counts = p.copyRanks[side][row.Subtask]
		return position, counts
	}
	return 0, true
}

// normalized gives a part as normal JSON, and keeps any failure for load.
func (r *recorder) normalized(row *savepoint.Row, p savepoint.Part) []byte {
	decoded, err := row.Decode(p)
	r.text, r.err = r.normal.append(r.text[:0], decoded), errors.Join(r.err, err)
	return r.text
}

func (r *recorder) load(row *savepoint.Row, f *form, position int64) error {
	part := func(p savepoint.Part) []byte {
		if f.pair.normalized[p] {
			return r.normalized(row, p)
		}
		return row.Bytes(p)
	}
	e, key := row.Stored(), part(savepoint.PartKey)
	if r.run, r.value = nil, nil; e.Flags&layout.FoldedRows != 0 {
		e.FoldedRun(&r.folded)
		if r.run, r.value, position = &r.folded, r.folded.Data, runPosition; r.run.IsBundle() {
			key, position = e.FirstKey, bundlePosition
		}
	}
	id := appendIdentityKey(r.identity[:0], f.pair, key)
	if f.state.Namespace == nil {
		id = append(id, 0)
	} else {
		namespace := part(savepoint.PartNamespace)
		id = append(binary.AppendUvarint(id, uint64(len(namespace))), namespace...)
	}
	switch id = binary.AppendVarint(id, position); {
	case r.run != nil || f.state.Value == nil:
	case unplaced(f.pair.Kind):
		id = append(id, part(savepoint.PartValue)...)
	default:
		if r.value = row.Bytes(savepoint.PartValue); f.state.MapKey != nil {
			id = append(id, part(savepoint.PartMapKey)...)
		}
	}
	lastAccess, _ := row.LastAccess()
	r.identity, r.recordFacts = id, recordFacts{lastAccess, uint32(row.Size()), uint32(f.index), recordMarks{keyGroup: uint16(row.KeyGroup), unsplit: row.Unsplit()}}
	return r.err
}
