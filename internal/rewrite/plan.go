package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/internal/shuffle"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// operator is an Operator while it is planned and written.
type operator struct {
	*Operator
	job     *Job
	handles []*handle
	out     *metadata.Operator
	outs    map[int]*metadata.Subtask
	code    metadata.KeyedCode
	imports []*imported
	// forms says what becomes of each stored state; it is empty if no edit concerns states.
	forms map[*layout.State]*form

	// senders and receivers are the units on the two sides of its shuffle. There is a receiver for each subtask.
	senders, receivers []*Unit
	// What the partition phase has found.
	runs   []shuffle.Run
	misfit string
	moved  bool
}

// handle is an opened Handle. One that cannot be opened has err, and can still be copied.
type handle struct {
	Handle
	*layout.Description
	index  int
	stored *metadata.Subtask
	source layout.Source
	err    error
}

func (h *handle) keyed() bool {
	return h.Slot == metadata.SlotManagedKeyed || h.Slot == metadata.SlotRawKeyed
}

// private is true of raw state in a format that only its operator knows.
func (h *handle) private() bool {
	return slices.ContainsFunc(h.States, func(s *layout.State) bool { return s.Kind == layout.KindRaw })
}

// Plan reads the headers, refuses what it can already tell is unsafe, and lays out the work.
func Plan(ctx context.Context, r *Request) (_ *Job, err error) {
	space := r.newSpace()
	j := &Job{
		Request: r, space: space, files: r.Store, closers: []func(){space.Close}, workers: max(1, min(r.Jobs, int(r.Memory/workerMemory))),
		copies: map[copied]*[]*metadata.Stream{}, inline: map[*metadata.Stream]storage.Blob{},
	}
	defer func() {
		if err != nil {
			j.Close()
		}
	}()
	for _, step := range []func(context.Context) error{j.open, j.readImports, j.survey, j.planOperators} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (j *Job) open(ctx context.Context) error {
	var all []*handle
	for _, stored := range j.Operators {
		op := &operator{Operator: stored, job: j, outs: map[int]*metadata.Subtask{}, forms: map[*layout.State]*form{}}
		subtasks := map[int]*metadata.Subtask{}
		for _, subtask := range stored.Stored.Subtasks {
			subtasks[subtask.Index] = subtask
		}
		for i, h := range stored.Handles {
			op.handles = append(op.handles, &handle{Handle: h, Description: new(layout.Description), index: i, stored: subtasks[h.Subtask]})
		}
		j.operators, all = append(j.operators, op), append(all, op.handles...)
	}
	const headerReaders = 16
	return scan.Each(ctx, all, headerReaders, func(ctx context.Context, _ int, h *handle) error {
		if h.source, h.err = h.Open(ctx); h.err == nil {
			h.Description = h.source.Describe()
		}
		return nil
	})
}

func (op *operator) in(slots ...metadata.Slot) []*handle {
	return slices.DeleteFunc(slices.Clone(op.handles), func(h *handle) bool { return !slices.Contains(slots, h.Slot) })
}

func (op *operator) keyedHandles() []*handle {
	return op.in(metadata.SlotManagedKeyed, metadata.SlotRawKeyed)
}

func opened(handles []*handle) error {
	for _, h := range handles {
		if h.err != nil {
			return h.err
		}
	}
	return nil
}

func (op *operator) at(state string) report.Location {
	at := op.At
	at.State = state
	return at
}

func (op *operator) rescales() bool { return op.Parallelism != op.Stored.Parallelism }
func (op *operator) rehashes() bool { return op.MaxParallelism != op.Stored.MaxParallelism }

// editsRows reports whether an edit has to see the rows of some state of h, and with moving whether it may move them.
func (op *operator) editsRows(h *handle, moving bool) bool {
	return slices.ContainsFunc(h.States, func(s *layout.State) bool {
		f := op.forms[s]
		if f != nil && f.dropped {
			return false
		}
		return !moving && f != nil && len(f.steps) > 0 || op.edits(h, s, moving)
	})
}

func (op *operator) edits(h *handle, s *layout.State, moving bool) bool {
	return slices.ContainsFunc(op.Rows, func(edit RowEdit) bool { return (edit.Moves || !moving) && edit.Selects(h.index, s) })
}

// editsHeader reports whether some state of h is dropped, or described differently.
func (op *operator) editsHeader(h *handle) bool {
	return slices.ContainsFunc(h.States, func(s *layout.State) bool { return op.forms[s] != nil && op.forms[s].changed }) ||
		h.Key != nil && op.newKey(h.Key) != h.Key
}

// rewritesKeyedRows reports whether the edits themselves call for new keyed state.
func (op *operator) rewritesKeyedRows() bool {
	return op.importsInto(keyedPlace) || slices.ContainsFunc(op.keyedHandles(), func(h *handle) bool {
		return op.rescales() || op.rehashes() || op.editsRows(h, false)
	})
}

// isCanonical reports whether the operator's keyed state already is as a canonical savepoint would have it.
func (op *operator) isCanonical() bool {
	return !slices.ContainsFunc(op.keyedHandles(), func(h *handle) bool {
		if h.Slot == metadata.SlotRawKeyed {
			return h.err != nil || len(h.States) > 0 && !h.private()
		}
		return h.Format != layout.Canonical || op.job.Compress && !h.Compressed
	})
}

func (j *Job) planOperators(ctx context.Context) error {
	all := j.Canonical || j.Compress || slices.ContainsFunc(j.operators, (*operator).rewritesKeyedRows)
	if err := j.checkInFlight(all); err != nil {
		return err
	}
	j.portable = all
	converted, anyKeyed, allCanonical := false, false, true
	for _, op := range j.operators {
		op.out = &metadata.Operator{
			ID: op.ID, Name: op.Stored.Name, UID: op.UID, Finished: op.Stored.Finished,
			Parallelism: op.Parallelism, MaxParallelism: op.MaxParallelism,
		}
		op.code = op.canonicalCode()
		converts := op.rewritesKeyedRows() || (all || op.Added && j.formatDiffers(op)) && !op.isCanonical() || op.cannotKeepFormat(ctx)
		if err := op.plan(ctx, converts); err != nil {
			return err
		}
		converted = converted || converts && !op.isCanonical()
		anyKeyed = anyKeyed || len(op.keyedHandles()) > 0
		allCanonical = allCanonical && (converts || op.isCanonical()) && op.code == metadata.KeyGroupsSavepoint
	}
	if j.AllCanonical = anyKeyed && allCanonical; j.AllCanonical && converted {
		if properties, _ := j.Snapshot.Properties(); properties.Format != "CANONICAL" {
			j.Snapshot.Trailer = nil // It would say checkpoint, or native. Flink's own writer of savepoints leaves it out too.
		}
	}
	return nil
}

// canonicalCode is the handle code for the operator's canonical state. Flink 1.12 knows only the older code, under
// which only RocksDB reads it. So state that has that code keeps it, unless all of the snapshot is being converted.
func (op *operator) canonicalCode() metadata.KeyedCode {
	if !op.job.portable && slices.ContainsFunc(op.in(metadata.SlotManagedKeyed), func(h *handle) bool {
		return h.Format == layout.Canonical && h.stored.ManagedKeyed.Code != metadata.KeyGroupsSavepoint
	}) && !op.Added {
		return metadata.KeyGroupsV1
	}
	return metadata.KeyGroupsSavepoint
}

// formatDiffers reports whether the backend that reads the snapshot's own keyed state might not read an added operator's.
func (j *Job) formatDiffers(added *operator) bool {
	theirs := added.in(metadata.SlotManagedKeyed)
	for _, op := range j.operators {
		if ours := op.in(metadata.SlotManagedKeyed); !op.Added && len(ours) > 0 && len(theirs) > 0 {
			return ours[0].Format != theirs[0].Format
		}
	}
	return false
}

func (j *Job) checkInFlight(canonical bool) error {
	reshapes := slices.ContainsFunc(j.operators, func(op *operator) bool {
		return op.rescales() || op.rehashes() || canonical && (op.rewritesKeyedRows() || !op.isCanonical())
	})
	for _, op := range j.operators {
		inFlight := slices.ContainsFunc(op.Stored.Subtasks, func(s *metadata.Subtask) bool { return len(s.Input)+len(s.Output) > 0 })
		switch {
		case inFlight && op.Added:
			return fmt.Errorf("%s holds in-flight records of an unaligned checkpoint, whose channels the other job does not have. "+
				"Bring it in from a savepoint or an aligned checkpoint", op.At)
		case inFlight && reshapes:
			return fmt.Errorf("%s holds in-flight records of an unaligned checkpoint. This edit could not carry such channel state along. "+
				"Renames and drops work on it as it is; for more, restore it in Flink and take a savepoint", op.At)
		}
	}
	return nil
}

// subtask returns the place for a new subtask's handles.
func (op *operator) subtask(index int) *metadata.Subtask {
	if op.outs[index] == nil {
		op.outs[index] = &metadata.Subtask{Index: index}
		at, _ := slices.BinarySearchFunc(op.out.Subtasks, index, func(s *metadata.Subtask, index int) int { return cmp.Compare(s.Index, index) })
		op.out.Subtasks = slices.Insert(op.out.Subtasks, at, op.outs[index])
	}
	return op.outs[index]
}

// holder is subtask for one that gets state, and so is no longer finished.
func (op *operator) holder(index int) *metadata.Subtask {
	subtask := op.subtask(index)
	subtask.Finished = false
	return subtask
}

func (op *operator) plan(ctx context.Context, converts bool) error {
	if err := op.planUnedited(ctx); err != nil {
		return err
	}
	if err := op.planCoordinator(ctx); err != nil {
		return err
	}
	if err := op.planLists(ctx); err != nil {
		return err
	}
	op.planChecks()
	if converts {
		return op.planCanonical(ctx)
	}
	for _, h := range op.keyedHandles() {
		if err := op.keepFormat(ctx, h); err != nil {
			return err
		}
	}
	return nil
}

// planUnedited lists the subtasks, and copies what no edit can change: raw operator state and channels.
func (op *operator) planUnedited(ctx context.Context) error {
	for _, old := range op.Stored.Subtasks {
		raw := cloneLists(old.RawOperator)
		if op.rescales() {
			if raw != nil && len(raw.States) > 0 {
				return op.cannotDivideRaw()
			}
			continue
		}
		subtask := op.subtask(old.Index)
		subtask.Finished, subtask.RawOperator = old.Finished, raw
		subtask.Input, subtask.Output = cloneEach(old.Input, cloneChannel), cloneEach(old.Output, cloneChannel)
		if err := op.copyStreams(ctx, subtask.Streams()); err != nil {
			return err
		}
	}
	for i := 0; i < op.Parallelism && op.rescales() && len(op.Stored.Subtasks) > 0; i++ {
		op.subtask(i)
	}
	return nil
}

func (op *operator) cannotDivideRaw() error {
	return fmt.Errorf("%s has raw state in a format that only the operator knows, which this edit would lose. "+
		"Leave the operator as it is, or drop it", op.At)
}

func (op *operator) planCoordinator(ctx context.Context) error {
	stored := op.Stored.Coordinator
	switch {
	case stored == nil && len(op.Coordinator) > 0:
		return fmt.Errorf("%s has no coordinator state", op.At)
	case stored == nil:
		return nil
	case len(op.Coordinator) == 0:
		op.out.Coordinator = cloneOf(stored)
		return op.copyStream(ctx, op.out.Coordinator, false)
	}
	blob, err := op.Opener.Resolve(ctx, stored)
	data := make([]byte, blob.Size)
	err = errors.Join(err, blob.ReadAt(ctx, data, 0))
	for _, edit := range op.Coordinator {
		if err == nil {
			data, err = edit(data)
		}
	}
	if err != nil {
		return fmt.Errorf("%s, coordinator: %w", op.At, err)
	}
	op.out.Coordinator = metadata.Inline(stored.Path, data)
	return nil
}
