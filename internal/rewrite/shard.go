package rewrite

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"slices"

	"github.com/stateinspect/stateinspect/internal/pieces"
	"github.com/stateinspect/stateinspect/internal/scan"
)

// The rounds in which the pieces of a sharded job run. Only a job that shuffles has work in the first.
const (
	Send  pieces.Step = "phase 1"
	Write pieces.Step = "phase 2"
)

// Sharded is a job that [Request.Shards] processes share. Each plans it for itself, and then does one piece or finishes it.
//
// Twins of a piece write the same bytes under the same names, so it does not matter whose stay.
type Sharded struct {
	job   *Job
	board *pieces.Board
	// shares has the units of each piece.
	shares [phaseCount][][]*Unit
}

// receipt is what a piece posts.
type receipt struct {
	// Results are those of the piece's units, in their order.
	Results []Result
	Bundles []bundle
}

// Shard names the job's files after the whole run. snapshot stands for the source, and task for what the request cannot show.
func Shard(j *Job, snapshot, task string) (*Sharded, error) {
	board, err := pieces.NewBoard(j.Store, j.Dir, pieces.Identity{Snapshot: snapshot, Task: pieces.Digest(task, j.outline()), Count: j.Shards})
	if err != nil {
		return nil, err
	}
	s := &Sharded{job: j, board: board}
	for phase, units := range j.Phases {
		for _, u := range units {
			u.Name = board.Token + u.Name[len(j.Token):]
		}
		s.shares[phase] = pieces.Cut(units, func(u *Unit) int64 { return u.Bytes }, board.Count)
	}
	return s, nil
}

// outline lists all that can be seen of a job from outside its functions.
func (j *Job) outline() []string {
	var lines []string
	add := func(values ...any) { lines = append(lines, pieces.Digest(values...)) }
	add(j.Canonical, j.Compress, j.Snapshot.CheckpointID, j.Classes)
	for _, count := range j.Ledger.Counts() {
		add(count.Origin, count.At.Operator, count.At.State, count.Detail)
	}
	for _, op := range j.operators {
		add(op.Stored.ID, op.ID, op.UID, op.Parallelism, op.MaxParallelism, len(op.Rows), len(op.Coordinator), op.KeyHash != nil)
		for name, edit := range op.States {
			add(op.ID, name, edit.NewName, edit.Drop, edit.AddTTL, edit.StripTTL, edit.TTLTime.UnixMilli(), edit.Fields, len(edit.Lists))
		}
		if op.Added {
			for _, stream := range op.Stored.Streams() {
				add(stream.Path, stream.Size)
			}
		}
	}
	for phase, units := range j.Phases {
		for _, u := range units {
			add(phase, u.Name, u.Bytes)
		}
	}
	slices.Sort(lines)
	return lines
}

// Shuffles reports whether rows move between pieces, so that [Write] has to wait for all of [Send].
func (s *Sharded) Shuffles() bool {
	return slices.ContainsFunc(s.job.operators, func(op *operator) bool { return len(op.senders) > 0 })
}

// phases returns those whose units run in a step. Checks need no step of their own, since the finish comes after them.
func (s *Sharded) phases(step pieces.Step) []Phase {
	switch {
	case step == Send && s.Shuffles():
		return []Phase{Partition}
	case step == Send:
		return nil
	case s.Shuffles():
		return []Phase{Assemble, Copy}
	}
	return []Phase{Partition, Assemble, Copy}
}

// Do runs one piece. It reports whether that had been done before, and returns about how many bytes the piece reads.
func (s *Sharded) Do(ctx context.Context, step pieces.Step, index int) (size int64, before bool, err error) {
	for _, phase := range s.phases(step) {
		for _, u := range s.shares[phase][index] {
			size += u.Bytes
		}
	}
	if err = s.checkOpen(ctx); err == nil {
		err = s.board.Claim(ctx)
	}
	if err == nil {
		before, err = s.done(ctx, step, index)
	}
	if err == nil && !before {
		s.job.Total.Add(size)
		if err = s.run(ctx, step, index); err != nil {
			// On Azure, a twin that commits a file first makes this one's upload fail.
			if before, _ = s.done(ctx, step, index); before {
				err = nil
			}
		}
	}
	return size, before, s.settle(ctx, err)
}

// done is true of a piece that has a receipt, and all the files that it lists.
func (s *Sharded) done(ctx context.Context, step pieces.Step, index int) (bool, error) {
	posted, err := s.board.Receipt(ctx, step, index)
	if posted == nil || err != nil {
		return false, err
	}
	r, err := decodeReceipt(posted)
	if err != nil {
		return false, err
	}
	sizes, err := s.board.Files(ctx)
	return r.lacks(sizes) == "", err
}

func decodeReceipt(posted []byte) (r receipt, err error) {
	err = gob.NewDecoder(bytes.NewReader(posted)).Decode(&r) // JSON would change a name that is not UTF-8.
	return r, err
}

// lacks names a file of the receipt that is missing, or of another size.
func (r *receipt) lacks(sizes map[string]int64) string {
	for _, result := range r.Results {
		for _, file := range result.Files {
			if size, there := sizes[file.Stream.Path]; file.Stream.InFile() && (!there || size != file.Stream.Size) {
				return file.Stream.Path
			}
		}
	}
	for _, b := range r.Bundles {
		if last := b.Slices[len(b.Slices)-1]; sizes[b.Name] != last.Start+last.Size {
			return b.Name
		}
	}
	return ""
}

func (s *Sharded) run(ctx context.Context, step pieces.Step, index int) error {
	p := &shard{Sharded: s, index: index}
	if step == Write && s.Shuffles() {
		if err := p.findBundles(ctx); err != nil {
			return err
		}
	}
	for _, phase := range s.phases(step) {
		for _, st := range s.stages(phase, s.shares[phase][index]) {
			if err := p.runStage(ctx, st); err != nil {
				return err
			}
		}
	}
	return s.board.Post(ctx, step, index, func(w io.Writer) error { return gob.NewEncoder(w).Encode(p.receipt) })
}

// shard is one piece at work.
type shard struct {
	*Sharded
	index    int
	receipt  receipt
	incoming []bundle // with only the slices that this piece needs
}

func (p *shard) runUnits(ctx context.Context, phase Phase, units []*Unit) error {
	return scan.Run(ctx, units, p.job.workersFor(phase), p.job.runUnit, func(_ *Unit, r *Result) error {
		p.receipt.Results = append(p.receipt.Results, *r)
		return nil
	})
}

// accept hands the job the results of all pieces of a step, and makes the checks that need them all. visit sees each receipt first.
func (s *Sharded) accept(ctx context.Context, step pieces.Step, visit func(index int, r *receipt) error) error {
	var results [phaseCount][]Result
	err := s.board.Collect(ctx, step, func(index int, posted []byte) error {
		r, err := decodeReceipt(posted)
		if err == nil {
			err = visit(index, &r)
		}
		if err != nil {
			return err
		}
		for _, phase := range s.phases(step) {
			n := len(s.shares[phase][index])
			if n > len(r.Results) {
				return fmt.Errorf("piece %d/%d of %s cut the work differently. All pieces need the same build of the program", index, s.board.Count, step)
			}
			results[phase], r.Results = append(results[phase], r.Results[:n]...), r.Results[n:]
		}
		return nil
	})
	for _, phase := range s.phases(step) {
		if err != nil {
			break
		}
		for i, u := range s.job.Phases[phase] {
			s.job.accept(u, &results[phase][i])
		}
		err = s.job.endPhase(phase)
	}
	return err
}
