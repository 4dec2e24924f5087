package rewrite

import (
	"context"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/keygroup"
)

// keyedFile is the new keyed handle of one subtask. One unit writes it, or one for each band.
type keyedFile struct {
	op      *operator
	subtask *metadata.Subtask
	groups  keygroup.Range
	header  []byte

	// What a unit leaves to the next.
	out     *output
	offsets []int64
}

// filler passes key groups to a sink, in order.
type filler func(*task, *workspace, layout.GroupSink) error

func (op *operator) keyedHeader(s *schema) ([]byte, error) {
	return layout.KeyedHeader(op.job.Compress, op.newKey(s.key), s.infos())
}

func (op *operator) newKeyedFile(index int, header []byte) *keyedFile {
	return &keyedFile{op: op, subtask: op.holder(index), groups: keygroup.RangeOf(index, op.Parallelism, op.MaxParallelism), header: header}
}

// plan adds a unit that writes some of the key groups.
func (f *keyedFile) plan(size int64, last bool, fill filler) {
	f.op.job.add(Assemble, size, func(t *task) error { return f.write(t, last, fill) }, func(r *Result) {
		for _, file := range r.Files {
			f.subtask.ManagedKeyed = &metadata.Keyed{Code: f.op.code, Range: f.groups, Offsets: file.Offsets, Stream: file.Stream}
		}
	})
}

func (f *keyedFile) write(t *task, last bool, fill filler) error {
	if f.out == nil {
		ctx := t.ctx
		if !last {
			ctx = context.WithoutCancel(ctx) // The file outlives this unit. Its merges heed their own context.
		}
		f.out, f.offsets = t.job.newOutput(ctx, t.name), make([]int64, f.groups.Len())
	}
	err := f.append(t, fill)
	if err == nil && !last {
		return f.out.pause()
	}
	defer f.abort()
	if err != nil {
		return err
	}
	stream, err := f.out.commit()
	t.Files = []File{{Stream: stream, Offsets: f.offsets}}
	return err
}

func (f *keyedFile) append(t *task, fill filler) error {
	if f.out.Size() == 0 {
		if _, err := f.out.Write(f.header); err != nil {
			return err
		}
	}
	w := t.job.workspace()
	defer workspaces.Put(w)
	writer := layout.NewCanonicalWriter(f.out, f.groups, f.offsets, t.job.Compress)
	if err := fill(t, w, writer); err != nil {
		return err
	}
	return writer.Close()
}

func (f *keyedFile) abort() {
	if f.out != nil {
		f.out.abort()
		f.out = nil
	}
}
