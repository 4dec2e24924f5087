package rewrite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/internal/shuffle"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// stageBytes is about how much of a shuffle a piece holds on its own disk. Each stage of the senders makes one bundle, and
// each stage of the receivers reads one range of every bundle. So the ranges number (size / stageBytes)², some millions at 10 TB.
var stageBytes int64 = 4 << 30

// bundle is a file of rows on their way to other pieces.
type bundle struct {
	Name string
	// Operator is an index into the job's, and Piece the sender's.
	Operator, Piece int
	Slices          []shuffle.Slice
}

// stage is units that run together. If op is set, they are neighbours among its senders or its receivers.
type stage struct {
	phase Phase
	units []*Unit
	bytes int64
	op    *operator
	// first is the subtask of the first receiver.
	first int
}

func (s *Sharded) stages(phase Phase, units []*Unit) (stages []stage) {
	roles := map[*Unit]stage{}
	for _, op := range s.job.operators {
		for _, u := range op.senders {
			roles[u] = stage{op: op}
		}
		for subtask, u := range op.receivers {
			roles[u] = stage{op: op, first: subtask}
		}
	}
	for _, u := range units {
		role := roles[u]
		if n := len(stages); n == 0 || stages[n-1].op != role.op || role.op != nil && stages[n-1].bytes+u.Bytes > stageBytes {
			stages = append(stages, stage{phase: phase, op: role.op, first: role.first})
		}
		last := &stages[len(stages)-1]
		last.units, last.bytes = append(last.units, u), last.bytes+u.Bytes
	}
	return stages
}

func (p *shard) runStage(ctx context.Context, st stage) error {
	if st.op == nil {
		return p.runUnits(ctx, st.phase, st.units)
	}
	space := p.job.newSpace()
	defer space.Close()
	if st.phase == Partition {
		p.job.space = space
		return p.send(ctx, st)
	}
	if err := p.fetch(ctx, st, space); err != nil {
		return err
	}
	return p.runUnits(ctx, st.phase, st.units)
}

// send runs senders, and moves their runs from the local disk into one bundle.
func (p *shard) send(ctx context.Context, st stage) error {
	first := len(p.receipt.Results)
	if err := p.runUnits(ctx, st.phase, st.units); err != nil {
		return err
	}
	var runs []shuffle.Run
	for i := first; i < len(p.receipt.Results); i++ {
		result := &p.receipt.Results[i]
		runs, result.Runs = append(runs, result.Runs...), nil
	}
	if len(runs) == 0 {
		return nil
	}
	// Each attempt has names of its own, so that a late twin replaces nothing that is being read.
	location := p.board.WorkFile(fmt.Sprintf(".rows.%d.%.10s", p.index, rand.Text()))
	file, err := p.job.Store.Create(ctx, location)
	if err != nil {
		return err
	}
	defer file.Abort()
	w := p.job.workspace()
	defer workspaces.Put(w)
	b := bundle{Name: storage.Base(location), Operator: slices.Index(p.job.operators, st.op), Piece: p.index}
	owner := func(keyGroup int) int { return keygroup.Subtask(keyGroup, st.op.Parallelism, st.op.MaxParallelism) }
	if b.Slices, err = w.merger.Bundle(ctx, runs, owner, file); err != nil {
		return err
	}
	p.receipt.Bundles = append(p.receipt.Bundles, b)
	return file.Commit()
}

// findBundles reads what the senders have posted.
func (p *shard) findBundles(ctx context.Context) error {
	own := map[*Unit]bool{}
	for _, u := range p.shares[Assemble][p.index] {
		own[u] = true
	}
	return p.accept(ctx, Send, func(_ int, r *receipt) error {
		for _, b := range r.Bundles {
			receivers := p.job.operators[b.Operator].receivers
			b.Slices = slices.Clone(slices.DeleteFunc(b.Slices, func(s shuffle.Slice) bool { return !own[receivers[s.Subtask]] }))
			p.incoming = append(p.incoming, b)
		}
		return nil
	})
}

// fetch brings the rows of some receivers to the local disk. Merging straight from the store would need a connection for each bundle.
func (p *shard) fetch(ctx context.Context, st stage, space *shuffle.Space) error {
	const concurrentFetches = 8
	st.op.runs = nil
	return scan.Run(ctx, p.incoming, concurrentFetches, func(ctx context.Context, b bundle) ([]shuffle.Run, error) {
		needed := slices.DeleteFunc(slices.Clone(b.Slices), func(s shuffle.Slice) bool {
			return p.job.operators[b.Operator] != st.op || s.Subtask < st.first || s.Subtask >= st.first+len(st.units)
		})
		location := storage.Join(p.board.Work, b.Name)
		runs, err := shuffle.Fetch(ctx, p.job.Store, location, needed, space)
		if errors.Is(err, shuffle.ErrLost) {
			return nil, p.board.Redo(Send, b.Piece, storage.Redact(location)+" is missing or damaged, and must be removed if it is there")
		}
		return runs, err
	}, func(_ bundle, runs []shuffle.Run) error {
		st.op.runs = append(st.op.runs, runs...)
		return nil
	})
}
