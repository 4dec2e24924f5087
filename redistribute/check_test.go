package redistribute_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/fixtures/verdicts"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/savepoint"
)

func checker(t *testing.T, old, against string) *redistribute.Checker {
	t.Helper()
	sp := must.Get(savepoint.Open(t.Context(), old, nil))(t)
	return must.Get(redistribute.NewChecker(t.Context(), sp, must.Get(redistribute.ReadJob(t.Context(), against, nil))(t)))(t)
}

func TestChoicesChangeTheVerdict(t *testing.T) {
	type pairs = map[savepoint.OperatorID]savepoint.OperatorID
	dir := verdicts.Unpack(t, "uid-renamed")
	c := checker(t, filepath.Join(dir, "old"), filepath.Join(dir, "new"))
	orphan, renamed, batcher := savepoint.IDOf("count-per-user"), savepoint.IDOf("count-by-user"), savepoint.IDOf("batcher")

	if first := must.Get(c.Check(redistribute.CheckOptions{}))(t).Operators[0]; first.Status != redistribute.Orphaned || first.Likely.ID != renamed {
		t.Errorf("the first operator is %+v", first)
	}
	for name, step := range map[string]struct {
		options redistribute.CheckOptions
		want    redistribute.Verdict
		added   int
	}{
		"paired":  {redistribute.CheckOptions{Pairs: pairs{orphan: renamed}}, redistribute.Restores, 0},
		"dropped": {redistribute.CheckOptions{Drops: []savepoint.OperatorID{orphan}}, redistribute.Restores, 1},
		"hashed":  {redistribute.CheckOptions{UIDHashes: []redistribute.UIDHash{{Hash: orphan}}}, redistribute.Restores, 0},
		"paired with the wrong one": {
			redistribute.CheckOptions{Pairs: pairs{orphan: batcher}, Drops: []savepoint.OperatorID{batcher}}, redistribute.LosesState, 1},
	} {
		if got := must.Get(c.Check(step.options))(t); got.Verdict != step.want || len(got.Added) != step.added {
			t.Errorf("%s: %s with %d new operators, want %s with %d", name, got.Verdict, len(got.Added), step.want, step.added)
		}
	}
	if _, err := c.Check(redistribute.CheckOptions{Pairs: pairs{orphan: batcher}}); err == nil || !strings.Contains(err.Error(), "cannot both go") {
		t.Errorf("two operators with one ID: %v", err)
	}
}

func TestEverySnapshotFitsItsOwnJob(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		for _, against := range []string{c.Snapshot(), filepath.Join(c.Dir, "plan.json"), filepath.Join(c.Dir, "rest-plan.json")} {
			check := must.Get(checker(t, c.Snapshot(), against).Check(redistribute.CheckOptions{Flink: c.Flink, Backend: c.Backend}))(t)
			for _, finding := range check.Findings {
				expected := finding.Code == "in-flight-data" || finding.Code == "operator-finished" ||
					finding.Code == "operator-undecided" && against != c.Snapshot() ||
					finding.Code == "compressed-offsets" && c.Compress && c.Flink == "1.18.1"
				if !expected {
					t.Errorf("%s against %s: %s", c.Name, filepath.Base(against), finding)
				}
			}
		}
	}
}

func TestALostFileSpoilsTheVerdict(t *testing.T) {
	const sstMagic = "\xf7\xcf\xf4\x85\xb7\x41\xe2\x88"
	c, copied := flinktest.Load(t, "1.18.1-churn-rocksdb-incremental"), t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(c.Snapshot())); err != nil {
		t.Fatal(err)
	}
	shared := must.Get(filepath.Glob(filepath.Join(copied, "shared", "*")))(t)
	sst := slices.IndexFunc(shared, func(file string) bool { return strings.HasSuffix(string(must.Get(os.ReadFile(file))(t)), sstMagic) })
	if err := os.Remove(shared[sst]); err != nil {
		t.Fatal(err)
	}
	check := must.Get(checker(t, copied, c.Snapshot()).Check(redistribute.CheckOptions{}))(t)
	if check.Verdict != redistribute.Unknown || check.Findings[0].Code != "file-missing" {
		t.Errorf("%s, %v", check.Verdict, check.Findings)
	}
}
