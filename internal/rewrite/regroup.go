package rewrite

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/stateinspect/stateinspect/internal/keyhash"
	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/shuffle"
	"github.com/stateinspect/stateinspect/keygroup"
)

// placement is how an operator's keys find their new groups.
type placement struct {
	hash *keyhash.Hash
	// refusal says why there is no hash. Stored keys can do without if their groups only merge.
	refusal error
	// needed is false if only a row edit could move a key, which may never do so.
	needed bool
	key    serde.Type
}

func (op *operator) cannotPlaceKeys(err error) error {
	next := "Give the keys' hashCode with --key-hash"
	if op.KeyHash != nil {
		next = "Compare --key-hash with the hashCode of the key's class"
	}
	return fmt.Errorf("%s: cannot tell which key group a key belongs in: %w. In the wrong one it would restore, and be lost. %s", op.At, err, next)
}

func (op *operator) findPlacement(ctx context.Context, handles []*handle, s *schema) (*placement, error) {
	p := &placement{key: serde.AsKey(s.key.Type), needed: op.rehashes() || op.importsKeyed()}
	stored := keyhash.Stored{Type: p.key, MaxParallelism: op.Stored.MaxParallelism, Keys: storedKeys(ctx, handles)}
	var err error
	if op.KeyHash != nil {
		p.hash, err = keyhash.Given(stored, op.KeyHash)
	} else {
		p.hash, err = keyhash.Find(stored)
	}
	refusal, refused := errors.AsType[*keyhash.Refusal](err)
	if !refused {
		return p, err
	}
	p.hash, p.refusal = nil, op.cannotPlaceKeys(err)
	// A group is the hash modulo the number of groups, so with a divisor of that it follows from the old group.
	groupsMerge := op.Stored.MaxParallelism%op.MaxParallelism == 0
	if op.importsKeyed() || !refusal.NoKeys && (!groupsMerge || op.KeyHash != nil) {
		return nil, p.refusal
	}
	return p, nil
}

func storedKeys(ctx context.Context, handles []*handle) iter.Seq2[keyhash.Key, error] {
	return func(yield func(keyhash.Key, error) bool) {
		for _, h := range handles {
			var run uint64
			for e, err := range h.source.Scan(ctx, layout.Request{Groups: h.Groups, WholeLists: true, OmitLarge: true}) {
				if _, hidden := errors.AsType[*layout.HiddenError](err); hidden {
					continue // The rewrite refuses those itself, unless their state is dropped.
				} else if err != nil {
					yield(keyhash.Key{}, h.Explain(ctx, err))
					return
				}
				if e.Run != run && e.State.Kind.Keyed() && !yield(keyhash.Key{Bytes: e.Key, Group: e.KeyGroup}, nil) {
					return
				}
				run = e.Run
			}
		}
	}
}

// router places the keys of one task, and holds the hash to every stored key that it meets.
type router struct {
	*placement
	op       *operator
	task     *task
	hashCode keyhash.Func

	run   uint64 // of the last stored key, whose new group is group
	known bool
	group int
}

func (r *router) forget() {
	if r != nil {
		r.known = false
	}
}

// place finds the new group of a stored key.
func (r *router) place(e *layout.Entry) error {
	r.run, r.known, r.group = e.Run, true, e.KeyGroup%r.op.MaxParallelism
	if r.hash == nil {
		if r.op.Stored.MaxParallelism%r.op.MaxParallelism != 0 {
			return r.refusal
		}
		return nil
	}
	hash, err := r.hashCode(e.Key)
	if old := keygroup.Of(hash, r.op.Stored.MaxParallelism); err == nil && old != e.KeyGroup {
		err = keyhash.Misfit(r.hash, r.key, keyhash.Key{Bytes: e.Key, Group: e.KeyGroup}, old)
	}
	switch {
	case err == nil:
		r.group = keygroup.Of(hash, r.op.MaxParallelism)
	case r.needed:
		return r.op.cannotPlaceKeys(err)
	case r.task.Misfit == "":
		r.task.Misfit = err.Error()
	}
	return nil
}

func (r *router) ofNew(key []byte) (int, error) {
	if r.task.Moved = true; r.hash == nil {
		return 0, r.refusal
	}
	hash, err := r.hashCode(key)
	if err != nil {
		return 0, r.op.cannotPlaceKeys(err)
	}
	return keygroup.Of(hash, r.op.MaxParallelism), nil
}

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
}

// planSenders plans the units that read the pieces, which are of about size bytes, and the imported rows.
func (sh *shuffling) planSenders(ctx context.Context, pieces []piece, size int64) error {
	// A small batch stays in the processor's cache, but the merge reads from every run at once.
	const smallestBatch, fewRuns = 1 << 20, 128
	op, total := sh.op, size
	for _, rows := range op.imports {
		total += rows.spool.Size()
	}
	batchSize := int(min(max(total/fewRuns, smallestBatch), runBatch))
	plan := func(size int64, produce func(*mover) error) {
		op.job.add(Partition, size, func(t *task) error { return sh.send(t, batchSize, produce) }, func(r *Result) {
			if op.runs, op.moved = append(op.runs, r.Runs...), op.moved || r.Moved; op.misfit == "" {
				op.misfit = r.Misfit
			}
		})
	}
	err := divide(ctx, pieces, size, op.job.Shards, func(share []piece, size int64) {
		plan(size, func(m *mover) error { return m.move(share) })
	})
	for _, rows := range op.imports {
		if size := rows.spool.Size(); size > 0 {
			plan(size, rows.move)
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
		sorter := sh.op.newGroupSorter(sh.schema, &w.batch, sink)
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

// runBatches are apart from the workspaces, so that their memory is free again once the merges need theirs.
var runBatches = sync.Pool{New: func() any { return new(layout.Batch) }}

func (sh *shuffling) send(t *task, batchSize int, produce func(*mover) error) error {
	op, p := sh.op, sh.placement
	batch := runBatches.Get().(*layout.Batch)
	defer runBatches.Put(batch)
	m := op.newMover(t, sh.schema, batch, sh.line)
	if m.router, batch.Indexed = (&router{placement: p, op: op, task: t}), sh.sorts; p.hash != nil {
		m.router.hashCode = p.hash.New()
	}
	partitioner := shuffle.Partitioner{Space: op.job.space, Name: t.name, Subtask: func(keyGroup int) int {
		return keygroup.Subtask(keyGroup, op.Parallelism, op.MaxParallelism)
	}}
	err := m.fill(batchSize, func() error { return partitioner.Flush(t.ctx, batch) }, func() error { return produce(m) })
	t.Runs = partitioner.Runs
	return err
}
