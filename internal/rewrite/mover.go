package rewrite

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/shuffle"
)

// mover takes the keyed rows of one task through their steps and into a batch.
type mover struct {
	op     *operator
	task   *task
	schema *schema
	batch  *layout.Batch
	router *router // nil if every row stays in its key group
	rows   *int64
	lanes  map[*layout.State]*lane
	edited layout.Entry
}

func (op *operator) newMover(t *task, s *schema, batch *layout.Batch, line Line) *mover {
	batch.Indexed = false
	return &mover{op: op, task: t, schema: s, batch: batch, rows: t.counter(line)}
}

func (m *mover) inOrder(pieces []piece, sink layout.GroupSink) error {
	return m.fill(orderedBatch, func() error { return m.batch.Drain(sink) }, func() error { return m.move(pieces) })
}

func (m *mover) throughSpill(pieces []piece, w *workspace, sink layout.GroupSink) error {
	space := shuffle.NewSpace(0)
	defer space.Close()
	p := shuffle.Partitioner{Space: space, Subtask: func(int) int { return 0 }}
	m.batch.Reset(runBatch, m.op.MaxParallelism)
	m.batch.Flush = func() error { return p.Flush(m.batch) }
	if err := m.move(pieces); err != nil {
		return err
	}
	if len(p.Runs) == 0 {
		return m.batch.Drain(sink)
	}
	if err := m.batch.Flush(); err != nil {
		return err
	}
	return w.merger.Merge(m.task.ctx, shuffle.Sections(p.Runs, 0), sink)
}

// fill runs produce, and flushes the batch whenever that has filled it, and at the end.
func (m *mover) fill(limit int, flush, produce func() error) error {
	m.batch.Reset(limit, m.op.MaxParallelism)
	m.batch.Flush = flush
	if err := produce(); err != nil {
		return err
	}
	return flush()
}

func (m *mover) move(pieces []piece) error {
	var last *handle
	for _, p := range pieces {
		if p.handle != last {
			last, m.lanes = p.handle, map[*layout.State]*lane{}
		}
		if err := m.movePiece(p); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) movePiece(p piece) error {
	m.batch.Break()
	m.router.forget()
	request := layout.Request{
		Groups: p.groups, Progress: m.task.progress, Want: func(s *layout.State) bool { return m.schema.inputs[s].target != nil },
		// Rows that no step looks at move together, unless the heap's lack of delimiters hides their borders.
		Sum:       p.Format == layout.Canonical || p.Format == layout.RocksDB,
		Folding:   func(s *layout.State) layout.Folding { return layout.Folding{Off: !m.laneOf(p.handle, s).folds} },
		OmitLarge: p.Format == layout.Canonical,
	}
	var state *layout.State
	var l *lane
	for e, err := range p.source.Scan(m.task.ctx, request) {
		if err == nil && e.State != state {
			state = e.State
			if l = m.laneOf(p.handle, state); l == nil { // These are the bytes behind a value that cannot be measured.
				err = &layout.Fault{State: state, KeyGroup: e.KeyGroup, Offset: -1, Err: &layout.HiddenError{}}
			}
		}
		if err != nil {
			return p.cannotRead(m.task.ctx, err)
		}
		if err := m.moveEntry(l, e); err != nil {
			return err
		}
	}
	return m.task.ctx.Err()
}

func (h *handle) cannotRead(ctx context.Context, err error) error {
	if _, hidden := errors.AsType[*layout.HiddenError](err); hidden {
		return fmt.Errorf("this edit rewrites keyed rows, and would lose some: %w", h.Explain(ctx, err))
	}
	return h.Explain(ctx, err)
}

// laneOf returns nil for a state that the output lacks.
func (m *mover) laneOf(h *handle, state *layout.State) *lane {
	if in := m.schema.inputs[state]; m.lanes[state] == nil && in.target != nil {
		l := m.op.newLane(m.task, h, state, in)
		// In an indexed batch, folded elements are one entry, which no other can come between. Where a fold ends depends on how the
		// source arrives, and so could differ between the twins of a shard.
		indexed := m.batch.Indexed && state.Kind == layout.KindList
		l.folds = l.isPlain() && (!indexed || m.op.job.Shards == 0 && !m.op.mayGainRows(state.Name))
		m.lanes[state] = l
	}
	return m.lanes[state]
}

func (m *mover) moveEntry(l *lane, stored *layout.Entry) (err error) {
	group, e := stored.KeyGroup, stored
	if r := m.router; r != nil {
		if !r.known || stored.Run != r.run {
			if err := r.place(stored); err != nil {
				return err
			}
		}
		group = r.group
	}
	if !l.isPlain() {
		if stored.Large != nil && !stored.LoadLarge() {
			return nil // The scan says why.
		}
		m.edited, e = *stored, &m.edited
		if keep, err := m.op.apply(l.edits, e, stored); !keep {
			return err
		}
		if m.router != nil && !bytes.Equal(e.Key, stored.Key) {
			if group, err = m.router.ofNew(e.Key); err != nil {
				return err
			}
		}
		if e.Run != stored.Run || e.Index != stored.Index || e.Timestamp != stored.Timestamp || !bytes.Equal(e.MapKey, stored.MapKey) {
			m.task.disturb(group)
		}
		if keep, err := m.op.apply(l.retype, e, stored); !keep {
			return err
		}
	}
	*m.rows += 1 + int64(e.Folded)
	return m.batch.Add(group, l.id, e)
}
