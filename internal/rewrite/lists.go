package rewrite

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/repartition"
	"github.com/stateinspect/stateinspect/internal/spill"
)

// planLists plans the managed operator state.
func (op *operator) planLists(ctx context.Context) error {
	var rewritten []*handle
	var size int64
	for _, h := range op.in(metadata.SlotManagedOperator) {
		stored := cloneLists(h.stored.ManagedOperator)
		switch edited := op.rescales() || op.editsLists(h); {
		case stored == nil, edited && len(stored.States) == 0:
		case edited && h.err != nil:
			return h.err
		case edited || op.repairs(ctx, h):
			rewritten, size = append(rewritten, h), size+h.Bytes
		default:
			op.subtask(h.Subtask).ManagedOperator = stored
			if err := op.copyStream(ctx, stored.Stream, false); err != nil {
				return err
			}
		}
	}
	if len(rewritten) == 0 {
		return nil
	}
	version, err := layout.HeaderVersion(ctx, rewritten[0].source)
	if err != nil {
		return rewritten[0].Explain(ctx, err)
	}
	w := &listWriter{op: op, handles: rewritten, version: version, schemas: map[*handle]*schema{}}
	if err := w.planSchemas(); err != nil {
		return err
	}
	op.job.add(Assemble, size, w.run, func(r *Result) {
		for _, file := range r.Files {
			op.holder(file.Subtask).ManagedOperator = &metadata.OperatorState{States: file.Lists, Stream: file.Stream}
		}
	})
	return nil
}

func (op *operator) editsLists(h *handle) bool {
	return op.editsHeader(h) || op.editsRows(h, false) ||
		slices.ContainsFunc(h.States, func(s *layout.State) bool {
			return op.importsInto(importPlace{h.Subtask, s.Name}) || op.States[s.Name] != nil && len(op.States[s.Name].Lists) > 0
		})
}

// repairs reports whether h may be from Flink 1.18.1, whose compressed operator state no release can restore, and we can do better.
func (op *operator) repairs(ctx context.Context, h *handle) bool {
	if !h.Compressed || op.Opener.Serde.MetadataVersion > metadata.VersionProperties {
		return false
	}
	for _, state := range h.States {
		if !h.WrongOffsets {
			break
		}
		if _, err := layout.CopyElements(ctx, h.source, state, uncounted{io.Discard}); errors.Is(err, layout.ErrUnsplit) {
			op.job.Ledger.warn("offsets-not-repaired", op.at(state.Name),
				"Flink 1.18.1 stored wrong offsets for this compressed state, and only the job's classes could find the right ones.",
				"Drop the state, or take a snapshot without compression.")
			return false
		}
	}
	if h.WrongOffsets {
		op.job.Ledger.Note(Line{consequence("repair"), op.At, "wrong offsets of Flink 1.18.1's compressed operator state corrected"})
	}
	return true
}

type listWriter struct {
	op      *operator
	handles []*handle
	version int32
	schemas map[*handle]*schema
}

// held is one subtask's elements of each state of its schema.
type held [][]elements

func (w *listWriter) planSchemas() (err error) {
	for i, h := range w.handles {
		switch {
		case !w.op.rescales():
			w.schemas[h], err = w.op.schemaOf(w.handles[i : i+1])
		case i == 0:
			w.schemas[h], err = w.op.schemaOf(w.handles)
		default:
			w.schemas[h] = w.schemas[w.handles[0]]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *listWriter) run(t *task) error {
	op := w.op
	stash := &stash{Buffer: spill.Buffer{Memory: int(op.job.workerShare())}, op: op, task: t, maps: map[[sha256.Size]byte]elements{}}
	defer stash.Close()
	old, described := make([]held, op.Stored.Parallelism), make([]repartition.Subtask, op.Stored.Parallelism)
	for _, h := range w.handles {
		s := w.schemas[h]
		lists := make(held, len(s.targets))
		for _, state := range h.States {
			in := s.inputs[state]
			if in.target == nil {
				continue
			}
			loaded, err := stash.load(h, state, in)
			if err != nil {
				return err
			}
			lists[in.id] = []elements{loaded}
			described[h.Subtask].States = append(described[h.Subtask].States,
				repartition.State{Name: in.state.Name, Mode: modes[state.Kind], Elements: loaded.len()})
		}
		if op.rescales() {
			old[h.Subtask] = lists
			continue
		}
		if err := w.write(stash, h.Subtask, s, lists); err != nil {
			return err
		}
		stash.Truncate(0)
	}
	if !op.rescales() {
		return nil
	}
	return w.deal(stash, w.schemas[w.handles[0]], old, repartition.New(described, op.Parallelism))
}

var modes = map[layout.Kind]repartition.Mode{
	layout.KindOperatorList: repartition.Split, layout.KindOperatorUnion: repartition.Union, layout.KindBroadcast: repartition.Broadcast,
}

// deal gives each new subtask what Flink would. Union state is stored only once, since a restore hands all of it to everyone.
func (w *listWriter) deal(from *stash, s *schema, old []held, plan *repartition.Plan) error {
	for subtask := range w.op.Parallelism {
		shares := plan.Own(subtask)
		for _, share := range plan.Union() {
			if share.From*w.op.Parallelism/len(old) == subtask {
				shares = append(shares, share)
			}
		}
		lists := make(held, len(s.targets))
		for _, share := range shares {
			id := slices.IndexFunc(s.targets, func(t *target) bool { return t.state.Name == share.State })
			lists[id] = append(lists[id], old[share.From][id][0].slice(share.First, share.Count))
		}
		if err := w.write(from, subtask, s, lists); err != nil {
			return err
		}
	}
	return nil
}

func (w *listWriter) write(from *stash, subtask int, s *schema, lists held) error {
	if len(s.targets) == 0 {
		return nil
	}
	return from.task.write(fmt.Sprintf("%s-%d", from.task.name, subtask), func(out *output, file *File) (err error) {
		file.Subtask = subtask
		file.Lists, err = layout.WriteLists(out, w.version, s.infos(), func(id int) (offsets []int64, err error) {
			for _, some := range lists[id] {
				if offsets, err = from.copyOut(out, offsets, some); err != nil {
					break
				}
			}
			return offsets, err
		})
		return err
	})
}

// uncounted is a [layout.Output] that drops its bytes.
type uncounted struct{ io.Writer }

func (uncounted) Size() int64 { return 0 }
