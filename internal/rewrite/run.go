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
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Run does the whole job in this process. If it fails, it removes what it has written.
func (j *Job) Run(ctx context.Context) (err error) {
	existed, err := j.claimDir(ctx)
	if err != nil {
		return err
	}
	batch, last := storage.NewBatch(j.Store, j.Dir), j.newMetadata(ctx)
	j.files = batch
	defer func() {
		last.abort()
		if err != nil {
			for _, file := range j.keyedFiles {
				file.abort()
			}
			_ = batch.Sync() // It closes the files.
			j.written.remove(context.WithoutCancel(ctx), j.Store, j.Dir, !existed && !j.DryRun)
		}
	}()
	if j.writesLocally() { // The partial _metadata is what another run must take away first; see claimDir.
		if err := last.flush(); err != nil {
			return err
		}
	}
	for _, u := range slices.Concat(j.Phases[:]...) {
		j.Total.Add(u.Bytes)
	}
	for wave := range j.wave + 1 {
		if err := j.runWave(ctx, wave); err != nil {
			return err
		}
	}
	j.space.Close()
	if err := j.endPhase(Assemble); err != nil {
		return err
	}
	if err := j.runUnits(ctx, Copy, j.Phases[Copy]); err != nil {
		return err
	}
	if err := batch.Sync(); err != nil {
		return err
	}
	return j.commit(ctx, last)
}

func (j *Job) runWave(ctx context.Context, wave int) error {
	unitsOf := func(phase Phase) []*Unit {
		return slices.DeleteFunc(slices.Clone(j.Phases[phase]), func(u *Unit) bool { return u.wave != wave })
	}
	if err := j.runUnits(ctx, Partition, unitsOf(Partition)); err != nil {
		return err
	}
	if err := j.endPhase(Partition); err != nil {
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
	return scan.Run(ctx, units, j.workersFor(phase), j.runUnit, func(u *Unit, r *Result) error {
		j.accept(u, r)
		return nil
	})
}

func (j *Job) writesLocally() bool {
	_, err := storage.LocalPath(j.Dir)
	return err == nil
}

// newMetadata is never part of a batch, since it must appear whole.
func (j *Job) newMetadata(ctx context.Context) *output {
	return &output{ctx: ctx, job: j, store: j.Store, name: metadata.FileName}
}

// commit writes _metadata, which makes the directory a snapshot. Every unit must have been accepted.
func (j *Job) commit(ctx context.Context, file *output) error {
	snapshot := j.Snapshot
	snapshot.Operators = nil
	for _, op := range j.operators {
		snapshot.Operators = append(snapshot.Operators, op.out)
	}
	location := storage.Join(j.Dir, metadata.FileName)
	if _, err := j.Store.Stat(ctx, location); err == nil {
		return fmt.Errorf("%s: %w. Something else has written a snapshot there meanwhile", storage.Redact(location), fs.ErrExist)
	}
	err := snapshot.Write(file, func(s *metadata.Stream) (io.ReadCloser, error) { return j.inline[s].Open(ctx, 0, s.Size) })
	if err == nil {
		if err = file.commitFile(); errors.Is(err, fs.ErrNotExist) {
			j.written.forget(metadata.FileName)
			err = fmt.Errorf("%w. Another run may have taken over the directory", err)
		}
	}
	j.Files++
	j.Bytes += file.Size()
	return err
}
