package rewrite

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/keygroup"
)

// planCanonical plans new keyed state for every subtask.
func (op *operator) planCanonical(ctx context.Context) error {
	handles, err := op.rowHandles(ctx)
	if err != nil || len(handles) == 0 {
		return err
	}
	if op.rehashes() || op.sorts() {
		return op.planShuffle(ctx, handles)
	}
	line := op.rewritten(handles, "")
	for index := range op.Parallelism {
		groups := keygroup.RangeOf(index, op.Parallelism, op.MaxParallelism)
		var pieces []piece
		var sources []*handle
		var size int64
		for _, h := range handles {
			if p := (piece{h, h.Groups.Intersect(groups)}); p.groups.Len() > 0 {
				pieces, sources, size = append(pieces, p), append(sources, h), size+p.size()
			}
		}
		if len(pieces) == 0 {
			continue
		}
		s, err := op.schemaOf(sources)
		if err != nil {
			return err
		}
		header, err := op.keyedHeader(s)
		if err != nil {
			return err
		}
		op.newKeyedFile(index, header).plan(size, true, func(t *task, w *workspace, sink layout.GroupSink) error {
			m := op.newMover(t, s, &w.batch, line)
			if ordered := inOrder(pieces, groups, size); ordered != nil {
				return m.inOrder(ordered, sink)
			}
			return m.throughSpill(pieces, w, sink)
		})
	}
	return nil
}

// sorts reports whether rows may come to share a key, which only sorting can show.
func (op *operator) sorts() bool {
	return op.importsInto(keyedPlace) || slices.ContainsFunc(op.keyedHandles(), func(h *handle) bool { return op.editsRows(h, true) })
}

// mayGainRows reports whether a keyed state is imported into, or has rows that an edit may move.
func (op *operator) mayGainRows(name string) bool {
	return slices.ContainsFunc(op.imports, func(rows *imported) bool { return rows.states[name] }) ||
		slices.ContainsFunc(op.handles, func(h *handle) bool {
			return slices.ContainsFunc(h.States, func(s *layout.State) bool { return s.Name == name && op.edits(h, s, true) })
		})
}

// rowHandles returns the keyed handles that hold rows, by key group. It copies the raw ones that hold something else.
func (op *operator) rowHandles(ctx context.Context) ([]*handle, error) {
	if err := opened(op.keyedHandles()); err != nil {
		return nil, err
	}
	var handles []*handle
	end := map[metadata.Slot]int{}
	for _, h := range slices.SortedStableFunc(slices.Values(op.keyedHandles()), func(a, b *handle) int { return cmp.Compare(a.Groups.First, b.Groups.First) }) {
		switch forSt, err := op.mayBeForSt(ctx, h); {
		case err != nil:
			return nil, h.Explain(ctx, err)
		case forSt && !op.job.Canonical:
			return nil, fmt.Errorf("%s looks like ForSt state. This edit would make it canonical, and ForSt restores no canonical savepoint. "+
				"Add --canonical if you mean to restore on the heap or RocksDB", op.At)
		case h.private() && (op.rescales() || op.rehashes() || len(op.Rows) > 0 && op.rewritesKeyedRows()):
			return nil, op.cannotDivideRaw()
		case h.private():
			if err := op.keepFormat(ctx, h); err != nil {
				return nil, err
			}
		case h.Groups.Len() == 0, h.Slot == metadata.SlotRawKeyed && len(h.States) == 0:
		case h.Groups.First < end[h.Slot]:
			return nil, fmt.Errorf("%s: two subtasks both hold key group %d", op.At, h.Groups.First)
		default:
			handles, end[h.Slot] = append(handles, h), h.Groups.Last+1
		}
	}
	return handles, nil
}

// mayBeForSt errs towards yes. Without the asynchronous API, only a default in its OPTIONS file tells ForSt from RocksDB.
func (op *operator) mayBeForSt(ctx context.Context, h *handle) (bool, error) {
	const firstForSt, largestOptions = metadata.VersionOperatorNames, 16 << 20
	if h.Format != layout.RocksDB || op.job.Canonical || op.Opener.Serde.MetadataVersion < firstForSt {
		return h.Format == layout.ForSt, nil
	}
	for place, stream := range h.stored.ManagedKeyed.Streams() {
		if bytes.Contains([]byte(place.Name), []byte("OPTIONS-")) && stream.Size <= largestOptions {
			options, err := op.readStream(ctx, stream)
			return bytes.Contains(options, []byte("partition_filters=true")), err
		}
	}
	return false, nil
}

func (op *operator) readStream(ctx context.Context, stream *metadata.Stream) ([]byte, error) {
	blob, err := op.Opener.Resolve(ctx, stream)
	if err != nil {
		return nil, err
	}
	data := make([]byte, blob.Size)
	return data, blob.ReadAt(ctx, data, 0)
}

// rewritten records that the operator's keyed state is written anew, and returns the line that counts its rows.
func (op *operator) rewritten(handles []*handle, hashedBy string) Line {
	detail := "keyed state written as canonical"
	if from := handles[0].Format; from != layout.Canonical {
		detail = fmt.Sprintf("%s state converted to canonical", from)
	}
	if op.job.Compress {
		detail += ", compressed"
	}
	if hashedBy != "" {
		detail += "; keys placed by " + hashedBy
	}
	line := Line{consequence("rewrite"), op.At, detail}
	op.job.Ledger.Add(Count{Line: line})
	return line
}

// inOrder returns pieces whose entries come in the order of their key groups, or nil if reading them so would be slow.
// RocksDB yields one state after the other, and raw timers are a second stream over the same groups.
func inOrder(pieces []piece, groups keygroup.Range, size int64) []piece {
	const leastPerSeek = 1 << 20
	has := func(formats ...layout.Format) bool {
		return slices.ContainsFunc(pieces, func(p piece) bool { return slices.Contains(formats, p.Format) })
	}
	switch {
	case !has(layout.RocksDB, layout.ForSt, layout.RawKeyed, layout.Changelog):
		return pieces
	case has(layout.Changelog) || size < leastPerSeek*int64(groups.Len()):
		return nil
	}
	var single []piece
	for group := groups.First; group <= groups.Last; group++ {
		for _, p := range pieces {
			if p.groups.Contains(group) {
				single = append(single, piece{p.handle, keygroup.Range{First: group, Last: group}})
			}
		}
	}
	return single
}
