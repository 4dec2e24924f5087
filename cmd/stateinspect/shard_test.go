package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/report"
)

// with runs a command line, and more behind it.
func with(t *testing.T, line []string, more ...string) outcome {
	t.Helper()
	return stateinspect(t, slices.Concat(line, more)...)
}

// eachShard runs all pieces, which must succeed.
func eachShard(t *testing.T, count int, line []string, more ...string) {
	t.Helper()
	for index := range count {
		with(t, slices.Concat(line, more), "--shard", fmt.Sprintf("%d/%d", index, count)).want(t, exitClean)
	}
}

func TestMergedReportsEqualOneProcess(t *testing.T) {
	for _, name := range []string{"2.3.0-demo-hashmap-canonical", "1.20.1-zoo-hashmap-canonical", "2.3.0-zoo-rocksdb-canonical"} {
		path := flinktest.Load(t, name).Snapshot()
		for _, whole := range [][]string{{"stats", path, "--as-of", "2030-01-01"}, {"verify", path, "--json"}} {
			line := append(slices.Clone(whole), "--output", t.TempDir())
			with(t, line, "--shard", "1/3").want(t, exitClean, "only piece 1/3")
			with(t, line, "--finish", "3").want(t, exitCannotRun, "lacks 2 of the 3 pieces", "(0, 2)")
			eachShard(t, 3, line)
			if got, want := with(t, line, "--finish", "3").want(t, exitClean).stdout, with(t, whole).stdout; got != want {
				t.Errorf("%q: merged\n%s\nbut whole\n%s", whole, got, want)
			}
			with(t, line, "--finish", "2").want(t, exitCannotRun, "in 3 pieces, not 2")
			with(t, line, "--shard", "0/3", "--operator", "source").want(t, exitCannotRun, "other flags")
		}
	}
}

func TestShardedStatsAgreeOnTheTime(t *testing.T) {
	written, err := os.Stat(filepath.Join(demoPath(t), "_metadata"))
	if err != nil {
		t.Fatal(err)
	}
	line := []string{"stats", demoPath(t), "--json", "--output", t.TempDir()}
	eachShard(t, 2, line)
	if got := decodeJSON[map[string]any](t, with(t, line, "--finish", "2"))["as_of"]; got != float64(written.ModTime().UnixMilli()) {
		t.Errorf("as_of is %v", got)
	}
}

func TestShardedDumpIsFinishedOnlyWhenWhole(t *testing.T) {
	dir := t.TempDir()
	line := []string{"dump", demoPath(t), "--output", dir}
	eachShard(t, 3, line)
	files, _ := filepath.Glob(dir + "/*.1-of-3.*.jsonl")
	if err := os.Remove(files[0]); err != nil {
		t.Fatal(err)
	}
	with(t, line, "--finish", "3").want(t, exitCannotRun, "Run piece 1/3 of dump again")
	with(t, line, "--finish", "3", "--where", "subtask == 0").want(t, exitCannotRun, "other flags")
	if _, err := os.Stat(dir + "/_SUCCESS"); err == nil {
		t.Error("_SUCCESS is there too early")
	}
	eachShard(t, 3, line)
	rows := strings.Count(stateinspect(t, "dump", demoPath(t)).stdout, "\n")
	for range 2 {
		with(t, line, "--finish", "3").want(t, exitClean, "Wrote "+report.Counted(rows, "row"))
	}
	if _, err := os.Stat(dir + "/_SUCCESS"); err != nil {
		t.Error(err)
	}
}

func TestShardedMigrate(t *testing.T) {
	dest, script := t.TempDir(), filepath.Join(t.TempDir(), "edit.star")
	writeScript := func(last string) {
		if err := os.WriteFile(script, []byte("def transform(row):\n  return None if row.key.endswith('"+last+"') else row\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	writeScript("1")
	line := []string{"migrate", demoPath(t), "--output", dest, "--max-parallelism", "512", "--script", script, "--operator", "orders", "--add-ttl", "orders/cart"}
	with(t, line, "--shard", "0/2", "--phase", "1").want(t, exitCannotRun, "--as-of 2100-01-01T00:00:00Z")
	line = append(line, "--as-of", "2030-01-01")
	with(t, line, "--shard", "0/2").want(t, exitCannotRun, "--phase 1")
	with(t, line, "--shard", "0/2", "--dry-run").want(t, exitCannotRun, "dry run")
	eachShard(t, 2, line, "--phase", "1")
	writeScript("2")
	with(t, line, "--shard", "0/2", "--phase", "2").want(t, exitCannotRun, "other flags")
	writeScript("1")
	eachShard(t, 2, line, "--phase", "2")
	with(t, line, "--finish", "2").want(t, exitClean, "Wrote "+dest, "128 to 512", "deleted")
	with(t, line, "--finish", "2").want(t, exitClean, "finished already")
	with(t, line, "--shard", "1/2", "--phase", "1").want(t, exitClean, "finished already")
	stamps := stateinspect(t, "dump", dest, "--state", "cart").want(t, exitClean).stdout
	if rows := strings.Count(stamps, "\n"); rows == 0 || strings.Count(stamps, `"last_access":1893456000000`) != rows {
		t.Errorf("not every row is stamped at --as-of: %.500s", stamps)
	}
}

func TestEditsThatMoveNoRowNeedNoPhases(t *testing.T) {
	dest := t.TempDir()
	line := []string{"migrate", demoPath(t), "--output", dest, "--rename-uid", "orders=carts"}
	eachShard(t, 2, line)
	with(t, line, "--finish", "2").want(t, exitClean)
	stateinspect(t, "verify", dest, "--operator", "carts").want(t, exitClean)
}

func TestShardFlagsThatMakeNoSense(t *testing.T) {
	out := t.TempDir()
	for message, line := range map[string][]string{
		"needs --shard or --finish":   {"stats", "--output", out},
		"needs the --output":          {"verify", "--finish", "2"},
		"number of pieces":            {"stats", "--output", out, "--finish", "0"},
		"none of the others":          {"stats", "--output", out, "--finish", "2", "--shard", "0/2"},
		"1 to 100000 pieces":          {"migrate", "--output", out, "--finish", "2000000000"},
		"goes with --shard":           {"migrate", "--output", out, "--phase", "1"},
		"--phase is 1 or 2":           {"migrate", "--output", out, "--shard", "0/2", "--phase", "3"},
		"lies within the source":      {"verify", "--output", demoPath(t) + "/reports", "--shard", "0/2"},
		"which is not from this run":  {"stats", "--output", ".", "--shard", "0/2"},
		"limit cannot be shared":      {"dump", "--output", out, "--shard", "0/2", "--limit", "1"},
		"that the pieces had, and":    {"dump", "--finish", "2"},
		"lacks 30 of the 30 pieces o": {"migrate", "--output", out, "--finish", "30"},
	} {
		with(t, line, demoPath(t)).want(t, exitCannotRun, message)
	}
}
func TestShardedVerifyListsAMissingFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(demoPath(t))); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(dir + "/*-*")
	if err := os.Remove(files[0]); err != nil {
		t.Fatal(err)
	}
	line, clean := []string{"verify", dir, "--output", t.TempDir()}, 0
	for index := range 4 {
		if got := with(t, line, "--shard", fmt.Sprint(index, "/4")); got.status == exitClean {
			clean++
		} else {
			got.want(t, exitFaults, filepath.Base(files[0]))
		}
	}
	with(t, line, "--finish", "4").want(t, exitFaults, filepath.Base(files[0]), "Not found whole")
	if clean == 0 || clean > 2 {
		t.Errorf("half of the state is missing, and %d of 4 pieces found no damage", clean)
	}
}
