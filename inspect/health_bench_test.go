package inspect_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
)

func BenchmarkVerify(b *testing.B) {
	sp := open(b, flinktest.BenchmarkSnapshot(b), nil)
	b.SetBytes(sp.Bytes())
	b.ReportAllocs()
	for b.Loop() {
		must.Get(inspect.Verify(b.Context(), sp, savepoint.Query{}))(b)
	}
}

// BenchmarkDiff compares with the snapshot that STATEINSPECT_BENCH_LATER names, or else with the same.
func BenchmarkDiff(b *testing.B) {
	path := flinktest.BenchmarkSnapshot(b)
	old, now := open(b, path, nil), open(b, cmp.Or(os.Getenv("STATEINSPECT_BENCH_LATER"), path), nil)
	b.SetBytes(old.Bytes())
	b.ReportAllocs()
	for b.Loop() {
		must.Get(inspect.Diff(b.Context(), old, now, inspect.DiffOptions{}))(b)
	}
}
