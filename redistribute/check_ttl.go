package redistribute

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

func (j *judgement) checkTTLSwitch(op *described, stored *savepoint.State) {
	switched, edit := "on", []string{"--add-ttl", op.ID.String() + "/" + stored.Name}
	if stored.TTL {
		switched, edit = "off", []string{"--strip-ttl", op.ID.String() + "/" + stored.Name + "=keep"}
	}
	finding := func(format string, args ...any) report.Finding {
		return report.Finding{
			Code: "ttl-switched", Severity: report.Warning, Location: op.Location(stored.Name),
			Problem: "TTL was switched " + switched + ". " + fmt.Sprintf(format, args...),
			Remedy:  "Switch it in the snapshot too: " + remedy.Migrate(j.sp, edit...),
		}
	}
	failing := backendsThatKeepTTL(j.target.release)
	j.failsOn(failing, op, finding("On this release of Flink, %s cannot follow that, and the task fails.", failing&j.target.backends))

	// Flink 2.1 writes the same savepoints as later releases, to the byte.
	switch earlier := backendsThatKeepTTL(j.target.oldest) &^ failing & j.target.backends & backendsOf(op.layout); {
	case earlier == 0:
	case j.sortedLikeRocksDB && j.target.backends&rocksDB != 0:
		j.result.Findings = append(j.result.Findings, finding("That fails on Flink %s with %s. The verdict is for RocksDB, "+
			"in whose order the snapshot's entries are. Give --flink and --backend.", j.target.oldest, earlier))
	default:
		j.find(Unknown, finding("That fails on Flink %s with %s, and restores on later releases, whose savepoints look the same. "+
			"Give --flink and --backend.", j.target.oldest, earlier))
	}
}

// backendsThatKeepTTL returns those that cannot switch a state's TTL on or off.
func backendsThatKeepTTL(r release) backends {
	switch {
	case r.Before(release{Major: 2, Minor: 1}):
		return anyBackend
	case r.Before(release{Major: 2, Minor: 2}):
		return heap | forSt
	}
	return forSt
}

func (c *Checker) switchesTTL() bool {
	return slices.ContainsFunc(c.stored, func(op *described) bool {
		match := c.byID[op.ID]
		return match != nil && match.described != nil && slices.ContainsFunc(op.states, func(state *savepoint.State) bool {
			counterpart := match.described.counterpart(state)
			return counterpart != nil && counterpart.TTL != state.TTL
		})
	})
}

// orderSample is how many entries of a snapshot are looked at to tell which backend wrote it.
const orderSample = 10_000

// sortedLikeRocksDB reports whether canonical savepoints have entries in RocksDB's order, and none out of it.
// RocksDB sorts each key group by state and key, where the heap backend follows its hash tables.
func sortedLikeRocksDB(ctx context.Context, snapshots ...*savepoint.Savepoint) (bool, error) {
	sorted := false
	for _, sp := range snapshots {
		ascents, descents, err := sampleOrder(ctx, sp)
		if err != nil || descents > 0 {
			return false, err
		}
		sorted = sorted || ascents > 0
	}
	return sorted, nil
}

// sampleOrder counts the neighbours within a key group that are in RocksDB's order, and those that are not.
func sampleOrder(ctx context.Context, sp *savepoint.Savepoint) (ascents, descents int, _ error) {
	positions := map[*savepoint.State]int{}
	query := savepoint.Query{
		Handles: func(h *savepoint.Handle) bool {
			header, err := h.Header(ctx) // It was read before, so this cannot fail.
			for i, state := range header.States {
				positions[state] = i
			}
			return err == nil && header.Layout == savepoint.LayoutCanonical
		},
		States:    func(s *savepoint.State) bool { return s.Kind != savepoint.KindTimer }, // RocksDB may keep timers on the heap.
		SizesOnly: true, Summed: true,
	}
	var last struct {
		operator        *savepoint.Operator
		keyGroup, state int
		key             []byte
	}
	seen := 0
	for row, err := range sp.Rows(ctx, query) {
		if err != nil {
			return 0, 0, err
		}
		state, key := positions[row.State], row.Bytes(savepoint.PartKey)
		if row.Operator == last.operator && row.KeyGroup == last.keyGroup {
			switch order := cmp.Or(state-last.state, bytes.Compare(key, last.key)); {
			case order > 0:
				ascents++
			case order < 0:
				descents++
			}
		}
		last.operator, last.keyGroup, last.state, last.key = row.Operator, row.KeyGroup, state, append(last.key[:0], key...)
		if seen++; seen == orderSample {
			break
		}
	}
	return ascents, descents, nil
}
