package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

func (l *linter) state(state *savepoint.State, stats *StateStats) error {
	switch {
	case state.Kind == savepoint.KindOperatorUnion:
		l.union(state, stats)
	case state.Kind == savepoint.KindOperatorList:
		return l.evenSplit(state, stats)
	case state.Kind == savepoint.KindTimer:
		l.timers(state, stats)
	case state.Kind.Keyed():
		l.ttl(state, stats)
		l.skew(state, stats)
	}
	return nil
}

func (l *linter) union(state *savepoint.State, stats *StateStats) {
	op := state.Operator
	restored := stats.Bytes * int64(op.Parallelism)
	l.add(warningIf(restored >= l.limits.UnionBytes), "union-blow-up", op.Location(state.Name),
		fmt.Sprintf("On every restore, each subtask loads all %s (%s) of this union state onto its heap: %s at parallelism %d.",
			report.Counted(stats.Rows, "element"), report.Bytes(stats.Bytes), report.Bytes(restored), op.Parallelism),
		"Keep it small, or move the job to even-split or keyed state.")
}

func (l *linter) evenSplit(state *savepoint.State, stats *StateStats) error {
	// Only stored sizes are known for each subtask, and those may be compressed.
	var stored, largest float64
	for _, h := range state.Operator.Handles {
		lists, err := h.Lists()
		if err != nil {
			return err
		}
		for _, list := range lists {
			if list.Name == state.Name {
				var share float64
				for _, size := range list.ElementBytes {
					share += float64(size)
				}
				stored, largest = stored+share, max(largest, share)
			}
		}
	}
	l.onHeap(state.Operator.Location(state.Name), "One subtask", int64(float64(stats.Bytes)*largest/max(stored, 1)))
	return nil
}

func (l *linter) onHeap(at report.Location, who string, bytes int64) {
	if bytes >= max(l.limits.OperatorStateBytes, 1) {
		l.add(report.Warning, "operator-state-large", at,
			fmt.Sprintf("%s holds %s of it. That lives on the heap whatever the backend, and is copied there for every checkpoint.", who, report.Bytes(bytes)),
			"Move the data to keyed state, or look it up outside the job.")
	}
}

func (l *linter) broadcast(ctx context.Context, op *savepoint.Operator) error {
	distinct, err := distinctCopies(ctx, l.sp, op, &l.losses)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(distinct)) {
		copies := distinct[name]
		var largest int64
		var holders []string
		for i, c := range copies {
			if largest = max(largest, c.bytes); i < 3 {
				holders = append(holders, fmt.Sprintf("%s in subtasks %s", report.Counted(c.rows, "row"), listRuns(c.subtasks)))
			}
		}
		l.onHeap(op.Location(name), "Each subtask", largest)
		if len(copies) > 1 {
			l.add(report.Warning, "broadcast-differs", op.Location(name),
				fmt.Sprintf("The subtasks hold %d different copies, such as %s. A rescale hands them to other subtasks, or drops some.", len(copies), strings.Join(holders, "; ")),
				"Make its updates independent of the subtask and of the order of arrival. Compare them: "+remedy.Command("dump", l.sp, "--operator", op.ID.String(), "--state", name))
		}
	}
	return nil
}

func (l *linter) ttl(state *savepoint.State, stats *StateStats) {
	if state.TTL || state.Namespace != nil || stats.Bytes < l.limits.NoTTLBytes {
		return
	}
	op := state.Operator
	problem := fmt.Sprintf("It has %s under %s and no TTL, so it shrinks only where the job clears it.", report.Bytes(stats.Bytes), report.Counted(stats.Keys, "key"))
	timerForEachKey := slices.ContainsFunc(l.stats[op.ID], func(s *StateStats) bool { return s.Kind == savepoint.KindTimer && s.Keys >= stats.Keys })
	if timerForEachKey {
		problem += " As many keys have timers, which may do that."
	}
	l.add(warningIf(!timerForEachKey), "no-ttl", op.Location(state.Name), problem,
		"If old keys may go, enable a TTL in the job, and stamp what is stored: "+remedy.Migrate(l.sp, "--add-ttl", op.ID.String()+"/"+state.Name))
}

func keyLocation(state *savepoint.State, key KeyStats) report.Location {
	at := state.Operator.Location(state.Name)
	at.KeyGroup, at.Key = &key.KeyGroup, string(key.Key)
	return at
}

func (l *linter) skew(state *savepoint.State, stats *StateStats) {
	op, spread := state.Operator, stats.Spread
	for _, key := range stats.LargestKeys {
		if key.Bytes >= l.limits.KeyBytes {
			l.add(report.Warning, "giant-key", keyLocation(state, key),
				fmt.Sprintf("Key %.80s holds %s in %s. No rescale can divide a key.", key.Key, report.Bytes(key.Bytes), report.Counted(key.Rows, "row")),
				"Bound what a key gathers, or split it with a salt. Look at it: "+
					remedy.Command("dump", l.sp, "--operator", op.ID.String(), "--state", state.Name, "--key", string(key.Key), "--limit", "20"))
		}
	}
	if spread.Skew >= l.limits.Skew && spread.LargestBytes >= l.limits.SkewBytes {
		at := op.Location(state.Name)
		at.KeyGroup = &spread.Largest
		l.add(report.Warning, "key-group-skew", at,
			fmt.Sprintf("This key group holds %s, %s the mean; %d of %d have any rows. Its subtask sets the pace of every checkpoint and restore.",
				report.Bytes(spread.LargestBytes), report.Ratio(spread.Skew), spread.Used, spread.Count),
			"Choose a key with more, and more even, values. See the largest: "+remedy.Command("stats", l.sp, "--operator", op.ID.String(), "--state", state.Name))
	}
}

func (l *linter) timers(state *savepoint.State, stats *StateStats) {
	at, problem := state.Operator.Location(state.Name), fmt.Sprintf("%s wait under %s", report.Counted(stats.Rows, "timer"), report.Counted(stats.Keys, "key"))
	if len(stats.LargestKeys) > 0 && stats.LargestKeys[0].Rows >= l.limits.TimersPerKey {
		key := stats.LargestKeys[0]
		at, problem = keyLocation(state, key), fmt.Sprintf("%s, %s of them under %.80s", problem, report.Count(key.Rows), key.Key)
	} else if stats.Rows < l.limits.Timers {
		return
	}
	l.add(report.Warning, "timer-pile-up", at,
		fmt.Sprintf("%s, due from %s to %s. Those that fall due together hold up records and checkpoints.", problem, report.Time(stats.Times.Earliest), report.Time(stats.Times.Latest)),
		"Check that the watermark advances. Delete a key's old timer when setting a new one, or round their times.")
}
