package inspect_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// The cases that several tests start from.
const (
	demoCase  = "2.3.0-demo-hashmap-canonical"
	zooCase   = "2.3.0-zoo-rocksdb-canonical"
	rocksCase = "1.20.1-churn-rocksdb-incremental-rescaled"
)

func open(t testing.TB, path string, options *savepoint.Options) *savepoint.Savepoint {
	t.Helper()
	return must.Get(savepoint.Open(t.Context(), path, options))(t)
}

func openCase(t testing.TB, name string) *savepoint.Savepoint {
	t.Helper()
	return open(t, flinktest.Load(t, name).Snapshot(), nil)
}

// copyCase copies a case's snapshot to dir, and returns that.
func copyCase(t testing.TB, name, dir string) string {
	t.Helper()
	must.Succeed(t, os.CopyFS(dir, os.DirFS(flinktest.Load(t, name).Snapshot())))
	return dir
}

// changeFile replaces a file's content by what change makes of it.
func changeFile(t testing.TB, path string, change func([]byte) []byte) {
	t.Helper()
	must.Succeed(t, os.WriteFile(path, change(must.Get(os.ReadFile(path))(t)), 0o600))
}

// changedCase is a copy of a case in which change has been through every file.
func changedCase(t testing.TB, name string, change func([]byte) []byte) *savepoint.Savepoint {
	t.Helper()
	dir := copyCase(t, name, t.TempDir())
	for _, path := range must.Get(filepath.Glob(dir + "/*"))(t) {
		changeFile(t, path, change)
	}
	return open(t, dir, nil)
}

// editedCase is a copy of a case with another _metadata.
func editedCase(t testing.TB, name string, edit func(*metadata.Snapshot)) *savepoint.Savepoint {
	t.Helper()
	path := open(t, copyCase(t, name, t.TempDir()), nil).MetadataFile
	snapshot := must.Get(metadata.Parse(wire.NewReader(must.Get(os.ReadFile(path))(t))))(t)
	edit(snapshot)
	file := must.Get(os.Create(path))(t)
	must.Succeed(t, snapshot.Write(file, nil))
	must.Succeed(t, file.Close())
	return open(t, path, nil)
}

func storedOperator(snapshot *metadata.Snapshot, uid string) *metadata.Operator {
	return snapshot.Operators[slices.IndexFunc(snapshot.Operators, func(op *metadata.Operator) bool {
		return savepoint.OperatorID(op.ID) == savepoint.IDOf(uid)
	})]
}

func withCode(findings []report.Finding, code string) []report.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return f.Code != code })
}
