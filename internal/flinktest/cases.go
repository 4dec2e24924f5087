// Package flinktest gives tests the snapshots that real Flink wrote, the rows that Flink held in them, and a way to
// compare rows. It imports nothing of the product, so that no fault of ours can shape an expected value.
package flinktest

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
)

// CasesVariable is the environment variable that makes [Cases] list another folder, given as an absolute path.
const CasesVariable = "STATEINSPECT_CASES"

// A Case is a snapshot and the options that made it, as its case.json records them.
type Case struct {
	Name string `json:"-"`
	Dir  string `json:"-"`

	Flink          string            `json:"flink"`
	Job            string            `json:"job"`
	Backend        string            `json:"backend"` // hashmap, rocksdb or forst
	Format         string            `json:"format"`  // canonical, native, checkpoint or incremental
	Compress       bool              `json:"compress"`
	Parallelism    int               `json:"parallelism"`
	MaxParallelism int               `json:"max_parallelism"`
	Seed           int64             `json:"seed"`
	Keys           int               `json:"keys"`
	Rounds         int               `json:"rounds"`
	RescaledFrom   int               `json:"rescaled_from"`
	Config         map[string]string `json:"config"`
	Metadata       string            `json:"metadata"`   // the folder of _metadata, relative to Dir
	WrittenAt      string            `json:"written_at"` // the URI that a checkpoint's snapshot/ had

	Operators []Operator `json:"operators"`
	// CompleteOperators are the IDs of the operators whose rows are all listed, in the shape that dump gives them.
	CompleteOperators []string `json:"complete_operators"`
}

// An Operator is one operator of a case's job. UID is empty if the job set none.
type Operator struct {
	ID   string `json:"id"`
	UID  string `json:"uid"`
	Name string `json:"name"`
}

// Root returns the folder of go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	must.Succeed(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}

// Cases returns every case in fixtures/snapshots, or in the folder that [CasesVariable] names, sorted by name.
func Cases(t testing.TB) []Case {
	t.Helper()
	folder := os.Getenv(CasesVariable)
	if folder == "" {
		folder = snapshots(t)
	}
	files, err := filepath.Glob(filepath.Join(folder, "*", "case.json"))
	must.Succeed(t, err)
	if len(files) == 0 {
		t.Fatalf("no cases in %s", folder)
	}
	cases := make([]Case, len(files))
	for i, file := range files {
		cases[i] = load(t, filepath.Dir(file))
	}
	return cases
}

// Load returns one case of fixtures/snapshots, whatever [CasesVariable] says.
func Load(t testing.TB, name string) Case {
	t.Helper()
	return load(t, filepath.Join(snapshots(t), name))
}

func snapshots(t testing.TB) string {
	t.Helper()
	return filepath.Join(Root(t), "fixtures", "snapshots")
}

func load(t testing.TB, dir string) Case {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "case.json"))
	must.Succeed(t, err)
	c := Case{Name: filepath.Base(dir), Dir: dir}
	must.Succeed(t, json.Unmarshal(text, &c))
	return c
}

// Snapshot returns the path of the savepoint, or of the job's checkpoint directory above chk-N and shared.
func (c Case) Snapshot() string { return filepath.Join(c.Dir, "snapshot") }

// MetadataFile returns the path of _metadata.
func (c Case) MetadataFile() string { return filepath.Join(c.Dir, c.Metadata, "_metadata") }

// OperatorID returns the ID of the operator with this uid.
func (c Case) OperatorID(t testing.TB, uid string) string {
	t.Helper()
	for _, op := range c.Operators {
		if op.UID == uid {
			return op.ID
		}
	}
	t.Fatalf("%s has no operator %q", c.Name, uid)
	return ""
}

// Rows returns, as JSON Lines, the rows that the job held when the snapshot was taken.
func (c Case) Rows(t testing.TB) []byte {
	t.Helper()
	return gunzip(t, filepath.Join(c.Dir, "rows.jsonl.gz"))
}

// Restored returns the rows that Flink delivered on restore, for each parallelism that was tried. Most cases have none.
func (c Case) Restored(t testing.TB) map[int][]byte {
	t.Helper()
	files, err := os.ReadDir(c.Dir)
	must.Succeed(t, err)
	rows := map[int][]byte{}
	for _, file := range files {
		var parallelism int
		if _, err := fmt.Sscanf(file.Name(), "restored-p%d.jsonl.gz", &parallelism); err == nil {
			rows[parallelism] = gunzip(t, filepath.Join(c.Dir, file.Name()))
		}
	}
	return rows
}

// Diff compares the rows of the case's complete operators with got. See [Diff].
func (c Case) Diff(t testing.TB, got []byte) string {
	t.Helper()
	return Diff(c.Rows(t), got, Rules{Operators: c.CompleteOperators})
}

func gunzip(t testing.TB, path string) []byte {
	t.Helper()
	file, err := os.Open(path)
	must.Succeed(t, err)
	defer file.Close()
	plain, err := gzip.NewReader(file)
	must.Succeed(t, err)
	text, err := io.ReadAll(plain)
	must.Succeed(t, err)
	return text
}
