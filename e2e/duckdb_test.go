//go:build e2e

package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
)

// duckDB runs commands that may import DuckDB.
type duckDB struct{ binary, library string }

func newDuckDB(t *testing.T) duckDB {
	t.Helper()
	var d duckDB
	d.binary, d.library = flinktest.Binary(t), strings.TrimSpace(string(d.run(t, ".", nil, "./install-duckdb")))
	return d
}

func (d duckDB) run(t *testing.T, dir string, stdin []byte, line ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.Env = dir, bytes.NewReader(stdin), &stderr, append(os.Environ(), "PYTHONPATH="+d.library)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%.4000s", line, err, &stderr)
	}
	return out
}

func TestDuckDBAgreesWithDump(t *testing.T) {
	d := newDuckDB(t)
	for _, name := range []string{
		"2.3.0-demo-hashmap-canonical", "1.20.1-zoo-hashmap-canonical", "2.3.0-sql-types-rocksdb-canonical", "2.3.0-avro-hashmap-checkpoint",
		"2.3.0-java-keys-hashmap-canonical", "1.20.1-churn-rocksdb-incremental-rescaled", "1.20.1-java-types-hashmap-canonical",
	} {
		t.Run(name, func(t *testing.T) {
			snapshot, tables := flinktest.Load(t, name).MetadataFile(), t.TempDir()
			d.run(t, ".", nil, d.binary, "dump", snapshot, "--format", "parquet", "--output", tables)
			report := d.run(t, ".", d.run(t, ".", nil, d.binary, "dump", snapshot), "python3", "testdata/duckdb_compare.py", tables)
			var rows, overflowed int
			if _, err := fmt.Sscan(string(report), &rows, &overflowed); err != nil || rows == 0 || overflowed*5 > rows {
				t.Errorf("%d rows, of which %d did not fit their columns (%v)", rows, overflowed, err)
			}
		})
	}
}

func TestDuckDBRunsTheQueryInTheDocs(t *testing.T) {
	d, dir := newDuckDB(t), t.TempDir()
	page, err := os.ReadFile(filepath.Join(flinktest.Root(t), "docs", "export.md"))
	if err != nil {
		t.Fatal(err)
	}
	d.run(t, dir, nil, d.binary, "demo", "shop")
	d.run(t, dir, nil, d.binary, "dump", "shop", "--format", "parquet", "--output", "tables")
	const script = "import duckdb, sys\nfor row in duckdb.sql(sys.stdin.read()).fetchall(): print(*row)"
	got := string(d.run(t, dir, regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(page)[1], "python3", "-c", script))

	carts, cents := map[string]int{}, map[string]int{}
	for line := range bytes.Lines(d.run(t, dir, nil, d.binary, "dump", "shop", "--state", "cart")) {
		var row struct {
			Value struct {
				Stage string
				Cents int
			}
		}
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		carts[row.Value.Stage]++
		cents[row.Value.Stage] += row.Value.Cents
	}
	for stage := range carts {
		if want := fmt.Sprintln(stage, carts[stage], cents[stage]); !strings.Contains(got, want) || strings.Count(got, "\n") != len(carts) {
			t.Errorf("got\n%swithout %s", got, want)
		}
	}
}
