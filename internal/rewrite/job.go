package rewrite

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/shuffle"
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

// Unit is a piece of work. In a sharded job, running it twice gives the same files and the same result.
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
	// Disturbed has a bit for each key group that has gained a row, or in which one has changed its place.
	Disturbed *big.Int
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
	// Files and Bytes are those of the accepted units, and in the end of the whole snapshot.
	Files int
	Bytes int64

	operators []*operator
	copies    map[copied]*[]*metadata.Stream
	inline    map[*metadata.Stream]storage.Blob // what the source's _metadata holds, if that was not kept in memory
	written   written
	workers   int
	// space holds the runs between Partition and Assemble, and files takes all that is written but _metadata.
	space      *shuffle.Space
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

func (t *task) disturb(keyGroup int) {
	if t.Disturbed == nil {
		t.Disturbed = new(big.Int)
	}
	if t.Disturbed.Bit(keyGroup) == 0 {
		t.Disturbed.SetBit(t.Disturbed, keyGroup, 1)
	}
}

func (t *task) progress(bytes int64) {
	bytes = min(bytes, t.unread)
	t.unread -= bytes
	t.job.Done.Add(bytes)
}

// runUnit does one unit's work. It is safe for concurrent use.
func (j *Job) runUnit(ctx context.Context, u *Unit) (*Result, error) {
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

// accept takes in a unit's result. Those of a phase must come in the order of its units.
func (j *Job) accept(u *Unit, r *Result) {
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

// endPhase makes the checks that need all results of a phase.
func (j *Job) endPhase(phase Phase) error {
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

// Close frees the job's temporary files.
func (j *Job) Close() {
	for _, closer := range j.closers {
		closer()
	}
}
