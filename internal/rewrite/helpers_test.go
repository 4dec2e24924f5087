package rewrite_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

const (
	demo = "2.3.0-demo-hashmap-canonical"
	zoo  = "2.3.0-zoo-rocksdb-canonical"
)

// unsynced is the local disk without the waits that make a file durable.
type unsynced struct{ storage.Store }

type unsyncedFile struct {
	bytes.Buffer
	name string
}

func (unsynced) Create(_ context.Context, location string) (storage.Writer, error) {
	return &unsyncedFile{name: location}, os.MkdirAll(filepath.Dir(location), 0o777)
}

func (f *unsyncedFile) Commit() error { return os.WriteFile(f.name, f.Bytes(), 0o666) }
func (*unsyncedFile) Abort()          {}

func open(t testing.TB, path string) *savepoint.Savepoint {
	t.Helper()
	sp, err := savepoint.Open(t.Context(), path, &savepoint.Options{Store: unsynced{storage.Local{}}})
	must.Succeed(t, err)
	return sp
}

func fixture(t testing.TB, name string) *savepoint.Savepoint {
	t.Helper()
	return open(t, flinktest.Load(t, name).Snapshot())
}

func rewrite(t testing.TB, sp *savepoint.Savepoint, edits ...savepoint.Edit) *savepoint.Savepoint {
	t.Helper()
	result, err := sp.Rewrite(t.Context(), filepath.Join(t.TempDir(), "out"), edits...)
	must.Succeed(t, err)
	return open(t, result.Output)
}

// refusal returns the error of a rewrite that must fail, and must leave nothing behind.
func refusal(t *testing.T, sp *savepoint.Savepoint, edits ...savepoint.Edit) error {
	t.Helper()
	dest := filepath.Join(t.TempDir(), "out")
	_, err := sp.Rewrite(t.Context(), dest, edits...)
	if err == nil {
		t.Fatal("the rewrite was not refused")
	}
	if _, statErr := os.Stat(dest); !errors.Is(statErr, fs.ErrNotExist) {
		t.Errorf("the output is there after: %v", err)
	}
	return err
}

func expectRefusal(t *testing.T, sp *savepoint.Savepoint, reason string, edits ...savepoint.Edit) {
	t.Helper()
	if err := refusal(t, sp, edits...); !strings.Contains(err.Error(), reason) {
		t.Errorf("the refusal should say %q, but is: %v", reason, err)
	}
}

// dump steps over the rows that a heap snapshot hides, and says whether there are some.
func dump(t testing.TB, sp *savepoint.Savepoint, q savepoint.Query) (rows []byte, hidden bool) {
	t.Helper()
	for row, err := range sp.Rows(t.Context(), q) {
		if failure, ok := errors.AsType[*savepoint.ReadError](err); ok && failure.Hidden != nil {
			hidden = true
			continue
		}
		must.Succeed(t, err)
		rows, err = row.AppendJSON(rows)
		must.Succeed(t, err)
		rows = append(rows, '\n')
	}
	return rows, hidden
}

func rowsOf(t testing.TB, sp *savepoint.Savepoint) []byte {
	t.Helper()
	rows, _ := dump(t, sp, savepoint.Query{})
	return rows
}

func expectRows(t testing.TB, want, got []byte, rules flinktest.Rules) {
	t.Helper()
	if diff := flinktest.Diff(want, got, rules); diff != "" || len(got) == 0 {
		t.Errorf("the rows differ: %s", diff)
	}
}

func keyed(p flinktest.Place) bool {
	return !strings.HasPrefix(p.Kind, "operator-") && p.Kind != "broadcast" && p.Kind != "coordinator"
}

func importing(rows string) savepoint.Edit {
	return savepoint.ImportRows("rows.jsonl", func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(rows)), nil })
}

func parsed(t testing.TB, json string) value.Value {
	t.Helper()
	v, err := new(value.Tape).ParseJSON([]byte(json))
	must.Succeed(t, err)
	return v
}

// revising makes the same revision to every row that q selects.
func revising(q savepoint.Query, revise func() savepoint.Revision) savepoint.Edit {
	return savepoint.TransformRows(q, func() func(*savepoint.Row) (savepoint.Revision, error) {
		revision := revise()
		return func(*savepoint.Row) (savepoint.Revision, error) { return revision, nil }
	})
}

// patched copies a fixture, and replaces some bytes where they first occur.
func patched(t *testing.T, name, old, replacement string) *savepoint.Savepoint {
	t.Helper()
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS(flinktest.Load(t, name).Snapshot())))
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	must.Succeed(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		must.Succeed(t, err)
		if bytes.Contains(data, []byte(old)) {
			must.Succeed(t, os.WriteFile(file, bytes.Replace(data, []byte(old), []byte(replacement), 1), 0o666))
			return open(t, dir)
		}
	}
	t.Fatalf("no file of %s has %q", name, old)
	return nil
}
