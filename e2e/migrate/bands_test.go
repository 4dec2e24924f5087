//go:build e2e

package migrate_test

import (
	"path/filepath"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
)

// A state larger than the memory budget is rehashed in bands, so its files do not have their key groups in order.
// Only the library takes a budget that is small enough for a fixture.
func TestKeyGroupsOutOfOrderRestore(t *testing.T) {
	for _, test := range []struct {
		fixture string
		edit    savepoint.Edit
		restore flinktest.Options
	}{
		{"1.20.1-windows-hashmap-checkpoint", savepoint.Canonical(), flinktest.Options{Flink: flinktest.Flink1, Backend: "hashmap", MaxParallelism: 1024}},
		{"2.3.0-churn-rocksdb-incremental-rescaled", savepoint.Compress(), flinktest.Options{Flink: flinktest.Flink2, Backend: "rocksdb", MaxParallelism: 1024, Parallelism: 3}},
	} {
		t.Run(test.fixture, func(t *testing.T) {
			c, out := flinktest.Load(t, test.fixture), filepath.Join(t.TempDir(), "out")
			sp, err := savepoint.Open(t.Context(), c.Snapshot(), &savepoint.Options{Memory: 1 << 10})
			must.Succeed(t, err)
			_, err = sp.Rewrite(t.Context(), out, savepoint.MaxParallelism("", 1024), test.edit)
			must.Succeed(t, err)
			expect(t, c.Rows(t), flinktest.Restore(t, c.Job, out, test.restore), placement...)
		})
	}
}
