package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/internal/shuffle"
	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Phase is a step of a job. It needs the results of all earlier ones.
type Phase int

// The phases. Whatever can refuse comes before the copies.
const (
	Partition Phase = iota // reads and checks, and sends rows that change key group to the job's space
	Assemble               // writes the rewritten handles
	Copy                   // copies the files that no edit touches
	phaseCount
)

// Unit is a piece of work. Running it twice gives the same files and the same result.
type Unit struct {
	// Name is unique within the job, and starts the names of the unit's files.
	Name string
	// Bytes is about how much it reads.
	Bytes int64

	wave   int
	run    func(*task) error
	accept func(*Result)
}

// Result is what the rest of the job needs to know of a unit.
type Result struct {
	Files  []File
	Runs   []shuffle.Run
	Counts []Count
	// Misfit says why the keys' hash cannot be trusted, which matters only if some unit has Moved a key.
	Misfit string
	Moved  bool
}

// File is a written stream, and where the key groups or the elements lie within it.
type File struct {
	Subtask int
	Stream  *metadata.Stream
	Offsets []int64
	Lists   []metadata.StateOffsets
}

// Job is a planned rewrite. Close it after use.
type Job struct {
	*Request
	Phases [phaseCount][]*Unit
	// AllCanonical is true if all keyed state comes out in the canonical format, and there is some.
	AllCanonical bool
	// Files and Bytes are those of the accepted units, and after Commit of the whole snapshot.
	Files int
	Bytes int64

	operators []*operator
	copies    map[copied]*[]*metadata.Stream
	inline    map[*metadata.Stream]storage.Blob // what the source's _metadata holds, if that was not kept in memory
	written   written
	workers   int
	// space holds the runs between Partition and Assemble, and files takes all that is written but _metadata.
	space      *shuffle.Temporary
	files      storage.Store
	keyedFiles []*keyedFile // those that may be open between units
	// The wave that new units join, and the bytes that it shuffles so far.
	wave     int
	reserved int64
	// portable is true if all keyed state is to be fit for any backend.
	portable bool
	units    int
	closers  []func()
}

// workerMemory covers a full batch, the buffers of a merge, and what the collector has yet to free.
const workerMemory = 24 << 20

// workerShare is what a worker may give to each of its buffers that can spill.
func (j *Job) workerShare() int64 { return max(j.Memory/int64(8*j.workers), 64<<10) }

func (j *Job) newSorter() *spill.Sorter { return spill.NewSorter(j.workerShare()) }

func (j *Job) add(phase Phase, bytes int64, run func(*task) error, accept func(*Result)) {
	j.Phases[phase] = append(j.Phases[phase], &Unit{Name: fmt.Sprintf("%s-%06d", j.Token, j.units), Bytes: bytes, wave: j.wave, run: run, accept: accept})
	j.units++
}

// task is a unit at work.
type task struct {
	Result
	ctx      context.Context
	job      *Job
	name     string
	unread   int64
	counters []*Count
}

// counter returns where to count the rows of a line. The line is reported only if there are some.
func (t *task) counter(line Line) *int64 {
	i := slices.IndexFunc(t.counters, func(c *Count) bool { return c.Line == line })
	if i < 0 {
		i, t.counters = len(t.counters), append(t.counters, &Count{Line: line})
	}
	return &t.counters[i].Rows
}

func (t *task) progress(bytes int64) {
	bytes = min(bytes, t.unread)
	t.unread -= bytes
	t.job.Done.Add(bytes)
}

// RunUnit does one unit's work. It is safe for concurrent use.
func (j *Job) RunUnit(ctx context.Context, u *Unit) (*Result, error) {
	t := &task{ctx: ctx, job: j, name: u.Name, unread: u.Bytes}
	if err := u.run(t); err != nil {
		return nil, err
	}
	t.progress(t.unread)
	for _, c := range t.counters {
		if c.Rows > 0 {
			t.Counts = append(t.Counts, *c)
		}
	}
	return &t.Result, nil
}

// Accept takes in a unit's result. Those of a phase must come in the order of its units.
func (j *Job) Accept(u *Unit, r *Result) {
	for _, c := range r.Counts {
		j.Ledger.Add(c)
	}
	for _, file := range r.Files {
		if file.Stream.InFile() {
			j.Files++
			j.Bytes += file.Stream.Size
		}
	}
	if u.accept != nil {
		u.accept(r)
	}
}

// EndPhase makes the checks that need all results of a phase.
func (j *Job) EndPhase(phase Phase) error {
	switch phase {
	case Partition:
		for _, op := range j.operators {
			if op.moved && op.misfit != "" {
				return op.cannotPlaceKeys(errors.New(op.misfit))
			}
		}
	case Assemble:
		return j.Ledger.unmet()
	}
	return nil
}

// Run does the whole job in this process. If it fails, it removes what it has written.
func (j *Job) Run(ctx context.Context) (err error) {
	existed, err := j.checkNew(ctx)
	if err != nil {
		return err
	}
	batch := storage.NewBatch(j.Store, j.Dir)
	j.files = batch
	defer func() {
		if err != nil {
			for _, file := range j.keyedFiles {
				file.abort()
			}
			_ = batch.Sync() // It closes the files.
			j.written.remove(context.WithoutCancel(ctx), j.Store, j.Dir, !existed && !j.DryRun)
		}
	}()
	for _, u := range slices.Concat(j.Phases[:]...) {
		j.Total.Add(u.Bytes)
	}
	for wave := range j.wave + 1 {
		if err := j.runWave(ctx, wave); err != nil {
			return err
		}
	}
	j.space.Close()
	if err := j.Ledger.unmet(); err != nil {
		return err
	}
	if err := j.runUnits(ctx, Copy, j.Phases[Copy]); err != nil {
		return err
	}
	if err := batch.Sync(); err != nil {
		return err
	}
	return j.Commit(ctx)
}

func (j *Job) runWave(ctx context.Context, wave int) error {
	unitsOf := func(phase Phase) []*Unit {
		return slices.DeleteFunc(slices.Clone(j.Phases[phase]), func(u *Unit) bool { return u.wave != wave })
	}
	if err := j.runUnits(ctx, Partition, unitsOf(Partition)); err != nil {
		return err
	}
	if err := j.EndPhase(Partition); err != nil {
		return err
	}
	err := j.runUnits(ctx, Assemble, unitsOf(Assemble))
	for _, op := range j.operators {
		op.runs = nil
	}
	j.space.Reset()
	return err
}

func (j *Job) runUnits(ctx context.Context, phase Phase, units []*Unit) error {
	return scan.Run(ctx, units, j.workersFor(phase), j.RunUnit, func(u *Unit, r *Result) error {
		j.Accept(u, r)
		return nil
	})
}

func (j *Job) workersFor(phase Phase) int {
	// Copies wait for the disk or the server, and hold no rows. One from store to store holds a part of its upload.
	const copyMemory, mostCopies = 16 << 20, 32
	if phase == Copy {
		return max(j.workers, int(min(j.Memory/copyMemory, mostCopies)))
	}
	return j.workers
}

// checkNew fails unless the output directory is missing or empty.
func (j *Job) checkNew(ctx context.Context) (exists bool, err error) {
	info, err := j.Store.Stat(ctx, j.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	taken := !info.IsDir
	if info.IsDir {
		for _, err := range j.Store.List(ctx, j.Dir, false) {
			if err != nil {
				return true, err
			}
			taken = true
			break
		}
	}
	if taken {
		return true, fmt.Errorf("%s: %w. The output must be a new or empty directory", storage.Redact(j.Dir), fs.ErrExist)
	}
	return true, nil
}

// Commit writes _metadata, which makes the directory a snapshot. Every unit must have been accepted.
func (j *Job) Commit(ctx context.Context) error {
	snapshot := j.Snapshot
	snapshot.Operators = nil
	for _, op := range j.operators {
		snapshot.Operators = append(snapshot.Operators, op.out)
	}
	location := storage.Join(j.Dir, metadata.FileName)
	if _, err := j.Store.Stat(ctx, location); err == nil {
		return fmt.Errorf("%s: %w. Something else has written a snapshot there meanwhile", storage.Redact(location), fs.ErrExist)
	}
	file := j.newOutput(ctx, metadata.FileName)
	file.store = j.Store
	defer file.abort()
	err := snapshot.Write(file, func(s *metadata.Stream) (io.ReadCloser, error) { return j.inline[s].Open(ctx, 0, s.Size) })
	if err == nil {
		err = file.commitFile()
	}
	j.Files++
	j.Bytes += file.Size()
	return err
}

// Close frees the job's temporary files.
func (j *Job) Close() {
	for _, closer := range j.closers {
		closer()
	}
}
