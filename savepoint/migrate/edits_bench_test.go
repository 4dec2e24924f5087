package migrate_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/export"
	"github.com/stateinspect/stateinspect/savepoint/migrate"
)

// BenchmarkRowEdits needs a snapshot with a map of integers.
func BenchmarkRowEdits(b *testing.B) {
	sp, err := savepoint.Open(b.Context(), flinktest.BenchmarkSnapshot(b), nil)
	must.Succeed(b, err)
	dir := b.TempDir()
	dump := filepath.Join(dir, "rows.jsonl")
	_, err = export.Save(b.Context(), sp, savepoint.Query{}, export.Output{Location: dump, Format: export.FormatJSONLines}, export.Options{})
	must.Succeed(b, err)
	const onMaps = "def transform(row):\n    if row.kind != 'map' or type(row.value) != 'int':\n        return row\n    "
	for _, edit := range []struct {
		name  string
		steps []migrate.Step
	}{
		{"delete", []migrate.Step{migrate.DeleteWhere{Where: "key_group % 10 == 0"}}},
		{"script-in-place", []migrate.Step{migrate.Script{Code: onMaps + "row.value += 1\n    return row"}}},
		{"script-new-dict", []migrate.Step{migrate.Script{Code: onMaps + "return dict(row, value = row.value + 1)"}}},
		{"import-all", []migrate.Step{migrate.DeleteWhere{Where: "True"}, migrate.Import{File: dump}}},
	} {
		b.Run(edit.name, func(b *testing.B) {
			for b.Loop() {
				edits, err := (&migrate.Plan{Steps: edit.steps}).Edits(b.Context(), &migrate.Env{Source: sp})
				must.Succeed(b, err)
				result, err := sp.Rewrite(b.Context(), filepath.Join(dir, "out"), edits...)
				must.Succeed(b, err)
				b.StopTimer()
				must.Succeed(b, os.RemoveAll(result.Output))
				b.StartTimer()
			}
		})
	}
}
