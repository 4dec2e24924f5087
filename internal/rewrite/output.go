package rewrite

import (
	"context"
	"sync"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

const (
	// largestInline is the most bytes that go into _metadata rather than into a file of their own.
	largestInline = 4 << 10
	outputBuffer  = 512 << 10
)

var outputBuffers = sync.Pool{New: func() any { return new([outputBuffer]byte) }}

// output is a stream of the new snapshot. It becomes a file only once it outgrows its buffer, or is committed.
type output struct {
	ctx    context.Context
	job    *Job
	store  storage.Store
	name   string
	file   storage.Writer
	buffer []byte // nil while none is borrowed
	size   int64
}

func (j *Job) newOutput(ctx context.Context, name string) *output {
	return &output{ctx: ctx, job: j, store: j.files, name: name}
}

func (o *output) Size() int64 { return o.size }

func (o *output) Write(p []byte) (int, error) {
	if o.buffer == nil {
		o.buffer = outputBuffers.Get().(*[outputBuffer]byte)[:0]
	}
	written := len(p)
	for {
		room := outputBuffer - int(o.size%outputBuffer) // Aligned writes get large pages, even after a pause.
		n := min(room, len(p))
		if o.buffer, p, o.size = append(o.buffer, p[:n]...), p[n:], o.size+int64(n); n < room {
			return written, nil
		}
		if err := o.flush(); err != nil {
			return 0, err
		}
	}
}

func (o *output) flush() (err error) {
	pending := o.buffer
	if o.buffer = o.buffer[:0]; o.job.DryRun {
		return o.ctx.Err()
	}
	if o.file == nil {
		if o.file, err = o.store.Create(o.ctx, storage.Join(o.job.Dir, o.name)); err != nil {
			return err
		}
	}
	_, err = o.file.Write(pending)
	return err
}

// pause gives back the buffer until the next write.
func (o *output) pause() error {
	defer o.release()
	return o.flush()
}

func (o *output) release() {
	if o.buffer != nil {
		outputBuffers.Put((*[outputBuffer]byte)(o.buffer[:outputBuffer]))
		o.buffer = nil
	}
}

func (o *output) commit() (*metadata.Stream, error) {
	if o.size <= largestInline && o.size == int64(len(o.buffer)) {
		return metadata.Inline(o.name, append([]byte{}, o.buffer...)), nil
	}
	return metadata.Relative(o.name, o.size), o.commitFile()
}

func (o *output) commitFile() error {
	if err := o.flush(); err != nil || o.job.DryRun {
		return err
	}
	o.job.written.add(o.name)
	return o.file.Commit()
}

// abort can be deferred, since after a commit it only frees the buffer.
func (o *output) abort() {
	if o.file != nil {
		o.file.Abort()
	}
	o.release()
}

// write makes one stream of the task's result. fill writes its bytes, and says where things lie in them.
func (t *task) write(name string, fill func(*output, *File) error) error {
	out := t.job.newOutput(t.ctx, name)
	defer out.abort()
	var file File
	err := fill(out, &file)
	if err == nil {
		file.Stream, err = out.commit()
	}
	t.Files = append(t.Files, file)
	return err
}

// writeBytes plans a stream whose content is at hand, in the place of another.
func (j *Job) writeBytes(data []byte, stream *metadata.Stream) {
	j.add(Assemble, int64(len(data)), func(t *task) error {
		return t.write(t.name, func(out *output, _ *File) error {
			_, err := out.Write(data)
			return err
		})
	}, func(r *Result) { *stream = *r.Files[0].Stream })
}
