package rewrite_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// tinyMemory makes a fixture take as many waves as a large snapshot does.
const tinyMemory = 1 << 10

func withTinyMemory(t *testing.T, path string, store storage.Store) *savepoint.Savepoint {
	t.Helper()
	sp, err := savepoint.Open(t.Context(), path, &savepoint.Options{Store: store, Memory: tinyMemory})
	must.Succeed(t, err)
	return sp
}

func hasBands(t *testing.T, sp *savepoint.Savepoint) bool {
	for _, op := range metadataOf(t, sp).Operators {
		for _, subtask := range op.Subtasks {
			if h := subtask.ManagedKeyed; h != nil && !slices.IsSorted(slices.DeleteFunc(slices.Clone(h.Offsets), func(at int64) bool { return at == 0 })) {
				return true
			}
		}
	}
	return false
}

func TestWavesGiveTheRowsOfOneShuffle(t *testing.T) {
	for _, name := range []string{zoo, "1.20.1-windows-hashmap-checkpoint", "2.3.0-churn-rocksdb-incremental-rescaled", "1.20.1-churn-hashmap-checkpoint-changelog-base"} {
		c := flinktest.Load(t, name)
		for _, to := range []struct{ groups, subtasks int }{{8 * c.MaxParallelism, 2}, {3 * c.MaxParallelism / 2, 1}, {3 * c.MaxParallelism / 4, 2}, {c.MaxParallelism / 2, 7}, {4 * c.MaxParallelism, 30}} {
			t.Run(fmt.Sprint(name, to), func(t *testing.T) {
				t.Parallel()
				all := edits{savepoint.MaxParallelism("", to.groups), savepoint.Parallelism("", to.subtasks)}
				if to.subtasks == 2 {
					all = append(all, savepoint.Compress())
				}
				out := rewrite(t, withTinyMemory(t, c.Snapshot(), unsynced{storage.Local{}}), all...)
				expectRows(t, rowsOf(t, rewrite(t, open(t, c.Snapshot()), all...)), rowsOf(t, out), flinktest.Rules{})
				if to.subtasks <= 2 && !hasBands(t, out) {
					t.Error("the key groups were not written in bands")
				}
			})
		}
	}
}

func TestAFailedWaveLeavesNothing(t *testing.T) {
	sp := withTinyMemory(t, flinktest.Load(t, demo).Snapshot(), storage.Local{})
	inLastBand := func(row *savepoint.Row) (bool, error) {
		if row.KeyGroup >= row.Operator.MaxParallelism*15/16 {
			return false, os.ErrInvalid
		}
		return false, nil
	}
	failing := savepoint.DeleteRows(savepoint.Query{Operator: "orders", Filter: func() func(*savepoint.Row) (bool, error) { return inLastBand }})
	expectRefusal(t, sp, os.ErrInvalid.Error(), savepoint.MaxParallelism("", 1024), failing)
}
