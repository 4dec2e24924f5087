package rewrite

import (
	"context"
	"math/big"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/shuffle"
	"github.com/stateinspect/stateinspect/keygroup"
)

// planShuffle plans the two phases of an operator whose rows may end up in any key group.
func (op *operator) planShuffle(ctx context.Context, handles []*handle) error {
	s, err := op.schemaOf(handles)
	if err != nil {
		return err
	}
	p, err := op.findPlacement(ctx, handles, s)
	if err != nil {
		return err
	}
	hashedBy := ""
	if p.needed && p.hash != nil {
		hashedBy = p.hash.Name
	}
	header, err := op.keyedHeader(s)
	if err != nil {
		return err
	}
	sh := &shuffling{op: op, schema: s, placement: p, line: op.rewritten(handles, hashedBy), sorts: op.sorts()}
	files := make([]*keyedFile, op.Parallelism)
	for index := range files {
		files[index] = op.newKeyedFile(index, header)
	}
	var total int64
	for _, h := range handles {
		total += h.Bytes
	}
	j, bands := op.job, op.bands(total)
	j.keyedFiles = append(j.keyedFiles, files...)
	firstSender, firstReceiver := len(j.Phases[Partition]), len(j.Phases[Assemble])
	for i, b := range bands {
		if i > 0 {
			j.nextWave()
		}
		size := total / int64(len(bands))
		j.reserve(size)
		if err := sh.planSenders(ctx, b.pieces(handles), size); err != nil {
			return err
		}
		for index, file := range files {
			if groups := countGroups(file.groups, b); groups > 0 {
				last := countGroups(file.groups, bands[i+1:]...) == 0
				file.plan(total*int64(groups)/int64(op.MaxParallelism), last, sh.receiver(index))
			}
		}
	}
	op.senders, op.receivers = j.Phases[Partition][firstSender:], j.Phases[Assemble][firstReceiver:]
	return nil
}

// shuffling is what the units of one operator's shuffle share.
type shuffling struct {
	op        *operator
	schema    *schema
	placement *placement
	line      Line
	sorts     bool
	disturbed big.Int // the key groups that do need sorting
}

// planSenders plans the units that read the pieces, which are of about size bytes, and the imported rows.
func (sh *shuffling) planSenders(ctx context.Context, pieces []piece, size int64) error {
	// A small batch stays in the processor's cache, but the merge reads from every run at once.
	const smallestBatch, fewRuns = 1 << 20, 128
	op, total := sh.op, size
	for _, rows := range op.imports {
		total += sizeOf(rows.stretches[keyedPlace])
	}
	batchSize := int(min(max(total/fewRuns, smallestBatch), runBatch))
	plan := func(size int64, produce func(*mover) error) {
		op.job.add(Partition, size, func(t *task) error { return sh.send(t, batchSize, produce) }, func(r *Result) {
			if op.runs, op.moved = append(op.runs, r.Runs...), op.moved || r.Moved; op.misfit == "" {
				op.misfit = r.Misfit
			}
			if r.Disturbed != nil {
				sh.disturbed.Or(&sh.disturbed, r.Disturbed)
			}
		})
	}
	err := divide(ctx, pieces, size, op.job.Shards, func(share []piece, size int64) {
		plan(size, func(m *mover) error { return m.move(share) })
	})
	for _, rows := range op.imports {
		for _, share := range rows.shares() {
			plan(sizeOf(share), func(m *mover) error { return rows.move(m, share) })
		}
	}
	return err
}

func (sh *shuffling) receiver(subtask int) filler {
	return func(t *task, w *workspace, sink layout.GroupSink) error {
		sections := shuffle.Sections(sh.op.runs, subtask)
		if !sh.sorts {
			return w.merger.Merge(t.ctx, sections, progressSink{sink, t})
		}
		sorter := sh.newGroupSorter(&w.batch, sink)
		defer sorter.close()
		if err := w.merger.Merge(t.ctx, sections, progressSink{sorter, t}); err != nil {
			return err
		}
		return sorter.finish()
	}
}

type progressSink struct {
	layout.GroupSink
	task *task
}

func (s progressSink) Begin(keyGroup, size int) error {
	s.task.progress(int64(size))
	return s.GroupSink.Begin(keyGroup, size)
}

func (sh *shuffling) send(t *task, batchSize int, produce func(*mover) error) error {
	op, p := sh.op, sh.placement
	batch := runBatches.Get().(*layout.Batch)
	defer runBatches.Put(batch)
	m := op.newMover(t, sh.schema, batch, sh.line)
	if m.router, batch.Indexed = (&router{placement: p, op: op, task: t}), sh.sorts; p.hash != nil {
		m.router.hashCode = p.hash.New()
	}
	partitioner := shuffle.Partitioner{Space: op.job.space, Subtask: func(keyGroup int) int {
		return keygroup.Subtask(keyGroup, op.Parallelism, op.MaxParallelism)
	}}
	err := m.fill(batchSize, func() error { return partitioner.Flush(batch) }, func() error { return produce(m) })
	t.Runs = partitioner.Runs
	return err
}
