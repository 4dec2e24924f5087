package redistribute

import (
	"context"
	"errors"
	"slices"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Checker holds what is known of a snapshot and of the job that is to restore it. It is safe for concurrent use.
type Checker struct {
	sp     *savepoint.Savepoint
	format JobFormat
	stored []*described
	// operators are those of the new job, in its own order.
	operators []*jobOperator
	byID      map[savepoint.OperatorID]*jobOperator
	// doubts says, for a stored operator that the job does not show, why it may have it all the same.
	doubts map[savepoint.OperatorID]doubt
	// nearMisses holds the uids that were recovered by trying small changes to the job's.
	nearMisses map[savepoint.OperatorID]string

	newSavepoint          *savepoint.Savepoint
	releases, newReleases releases
	// sortedLikeRocksDB is looked into only if a TTL is switched.
	sortedLikeRocksDB bool
	// fileFaults are the files that are missing or of the wrong size; nil if they were not looked for.
	fileFaults []report.Finding
}

// described is an operator of a snapshot, with what its headers say.
type described struct {
	*savepoint.Operator
	states []*savepoint.State
	// empty holds the states that are known to have no rows.
	empty        map[*savepoint.State]bool
	key          *value.Shape
	keyInferred  bool
	layout       savepoint.Layout // of its keyed state
	wrongOffsets bool
}

// NewChecker reads the headers of sp, and of job if that is a savepoint, and looks for the files of sp.
func NewChecker(ctx context.Context, sp *savepoint.Savepoint, job *Job) (*Checker, error) {
	c := &Checker{sp: sp, format: job.Format, operators: job.operators(sp), newSavepoint: job.Savepoint, byID: map[savepoint.OperatorID]*jobOperator{}}
	var err error
	if c.stored, err = describeAll(ctx, sp); err != nil {
		return nil, err
	}
	if c.releases.oldest, c.releases.newest, err = sp.Releases(ctx); err != nil {
		return nil, err
	}
	if c.fileFaults, err = findFileFaults(ctx, sp); err != nil {
		return nil, err
	}
	if job.Savepoint != nil {
		declared, err := describeAll(ctx, job.Savepoint)
		if err != nil {
			return nil, err
		}
		if c.newReleases.oldest, c.newReleases.newest, err = job.Savepoint.Releases(ctx); err != nil {
			return nil, err
		}
		for i, op := range c.operators {
			op.described = declared[i]
		}
	}
	for _, op := range c.operators {
		if known := c.byID[op.ID]; known == nil || known.implied {
			c.byID[op.ID] = op
		}
	}
	c.operators = slices.DeleteFunc(c.operators, func(op *jobOperator) bool { return c.byID[op.ID] != op })

	var missing []*described
	for _, op := range c.stored {
		if match := c.byID[op.ID]; match == nil && op.HasState() {
			missing = append(missing, op)
		} else if match != nil && match.described != nil {
			if err := op.probeUndeclared(ctx, sp, match.described); err != nil {
				return nil, err
			}
		}
	}
	if c.switchesTTL() {
		if c.sortedLikeRocksDB, err = sortedLikeRocksDB(ctx, sp, job.Savepoint); err != nil {
			return nil, err
		}
	}
	if err := c.checkListIsBare(missing); err != nil {
		return nil, err
	}
	c.doubts, c.nearMisses = c.findDoubts(job, missing), c.findNearMisses(missing)
	return c, nil
}

func describeAll(ctx context.Context, sp *savepoint.Savepoint) ([]*described, error) {
	if err := sp.ReadHeaders(ctx); err != nil {
		return nil, err
	}
	all := make([]*described, len(sp.Operators))
	for i, op := range sp.Operators {
		states, err := op.States(ctx)
		if err != nil {
			return nil, err
		}
		d := &described{Operator: op, states: states, empty: map[*savepoint.State]bool{}}
		for _, h := range op.Handles {
			header, err := h.Header(ctx)
			if err != nil {
				return nil, err
			}
			if d.wrongOffsets = d.wrongOffsets || header.WrongOffsets; h.Slot == savepoint.SlotKeyed {
				d.key, d.keyInferred, d.layout = value.Merge(d.key, header.Key), d.keyInferred || header.KeyInferred, header.Layout
			}
		}
		all[i] = d
	}
	return all, nil
}

// largestProbe bounds what is read to learn that a state has no rows. In a larger operator it is taken to have some.
const largestProbe = 16 << 20

// probeUndeclared finds out which of the states that the job no longer declares are empty, so that nothing is lost.
func (d *described) probeUndeclared(ctx context.Context, sp *savepoint.Savepoint, declared *described) error {
	for _, state := range d.states {
		if declared.counterpart(state) != nil || d.Bytes > largestProbe {
			continue
		}
		d.empty[state] = true
		for _, err := range sp.Rows(ctx, savepoint.Query{
			Handles:   func(h *savepoint.Handle) bool { return h.Operator == d.Operator },
			States:    func(s *savepoint.State) bool { return s.Name == state.Name && s.Kind == state.Kind },
			SizesOnly: true,
		}) {
			if failure, ok := errors.AsType[*savepoint.ReadError](err); err != nil && (!ok || failure.Hidden == nil) {
				return err
			}
			d.empty[state] = false
			break
		}
	}
	return nil
}

// counterpart returns the state that has a stored one's name. Keyed state and operator state each have names of their own.
func (d *described) counterpart(stored *savepoint.State) *savepoint.State {
	family := func(kind savepoint.Kind) savepoint.Kind {
		switch {
		case kind.Keyed():
			return savepoint.KindValue
		case kind == savepoint.KindOperatorUnion || kind == savepoint.KindBroadcast:
			return savepoint.KindOperatorList
		}
		return kind
	}
	for _, state := range d.states {
		if state.Name == stored.Name && family(state.Kind) == family(stored.Kind) {
			return state
		}
	}
	return nil
}

func (d *described) stateNames() []string {
	names := []string{}
	for _, state := range d.states {
		switch state.Kind {
		case savepoint.KindTimer:
			names = append(names, "timers")
		case savepoint.KindCoordinator:
			names = append(names, "coordinator")
		default:
			names = append(names, state.Name)
		}
	}
	return slices.Compact(names)
}
