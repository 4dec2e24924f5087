package savepoint_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint"
)

// copyDemo copies the demo savepoint to dir, with each file's handle changed by repoint.
func copyDemo(t *testing.T, dir string, repoint func(*metadata.Stream)) {
	t.Helper()
	must.Succeed(t, os.CopyFS(dir, os.DirFS(flinktest.Load(t, demoCase).Snapshot())))
	file := filepath.Join(dir, "_metadata")
	data, err := os.ReadFile(file)
	must.Succeed(t, err)
	snapshot, err := metadata.Parse(wire.NewReader(data))
	must.Succeed(t, err)
	for _, stream := range snapshot.Streams() {
		if stream.InFile() {
			repoint(stream)
		}
	}
	var out bytes.Buffer
	must.Succeed(t, snapshot.Write(&out, nil))
	must.Succeed(t, os.WriteFile(file, out.Bytes(), 0o600))
}

// countRows returns the first failure.
func countRows(t *testing.T, location string, options *savepoint.Options) (rows int, err error) {
	t.Helper()
	sp, err := savepoint.Open(t.Context(), location, options)
	if err != nil {
		return 0, err
	}
	for _, err := range sp.Rows(t.Context(), savepoint.Query{}) {
		if err != nil {
			return rows, err
		}
		rows++
	}
	return rows, nil
}

func TestEveryWayToNameASnapshot(t *testing.T) {
	job := t.TempDir()
	for _, name := range []string{"chk-9", "chk-10"} {
		copyDemo(t, filepath.Join(job, name), func(*metadata.Stream) {})
	}
	must.Succeed(t, os.Mkdir(filepath.Join(job, "chk-11"), 0o700)) // still being written
	newest := job + "/chk-10"
	for _, location := range []string{newest, newest + "/", newest + "/_metadata", "file:" + newest, "file://" + newest + "/", job} {
		sp, err := savepoint.Open(t.Context(), location, nil)
		if err != nil || !strings.HasSuffix(sp.Dir, newest) || sp.PickedNewest != (location == job) {
			t.Errorf("%s: got %+v, %v", location, sp, err)
		}
	}
	if _, err := savepoint.Open(t.Context(), job+"/chk-11", nil); !errors.Is(err, savepoint.ErrNoSnapshot) {
		t.Errorf("an incomplete checkpoint: %v", err)
	}
	if _, err := savepoint.Open(t.Context(), job+"/nothing", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a wrong path: %v", err)
	}
}

func TestFilesOfACopyAreFound(t *testing.T) {
	want, err := countRows(t, flinktest.Load(t, demoCase).Snapshot(), nil)
	must.Succeed(t, err)
	for name, c := range map[string]struct{ storedDir, copiedTo, mapFrom string }{
		"beside chk-N":         {"s3://bucket/flink/job/shared", "job/shared", ""},
		"in a subdirectory":    {"hdfs://nn/flink/job/shared/op_1/db", "job/shared/op_1/db", ""},
		"of an earlier job":    {"s3a://bucket/flink/earlier/shared", "earlier/shared", ""},
		"beside _metadata":     {"s3://bucket/a1b2/savepoint-1", "job/chk-1", ""},
		"elsewhere, if mapped": {"s3a://bucket/flink/job/shared", "far/job/shared", "s3://bucket/flink/"},
	} {
		root := t.TempDir()
		dir := filepath.Join(root, "job/chk-1")
		must.Succeed(t, os.MkdirAll(filepath.Join(root, c.copiedTo), 0o700))
		copyDemo(t, dir, func(stream *metadata.Stream) {
			must.Succeed(t, os.Rename(filepath.Join(dir, stream.Path), filepath.Join(root, c.copiedTo, stream.Path)))
			stream.Code, stream.Path = metadata.StreamAbsolute, c.storedDir+"/"+stream.Path
		})
		var options savepoint.Options
		if c.mapFrom != "" {
			if _, err := countRows(t, dir, nil); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "--map-path") {
				t.Errorf("%s, without the mapping: %v", name, err)
			}
			options.MapPaths = []savepoint.PathMapping{{Old: "s3://bucket/fl", New: "/wrong"}, {Old: c.mapFrom, New: root + "/far"}}
		}
		if got, err := countRows(t, dir, &options); err != nil || got != want {
			t.Errorf("%s: got %d rows, %v; want %d", name, got, err, want)
		}
	}
}

func TestRelativePathCannotLeaveTheSnapshot(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "savepoint")
	copyDemo(t, dir, func(stream *metadata.Stream) { stream.Path = "../savepoint/" + stream.Path })
	if _, err := countRows(t, dir, nil); err == nil || !strings.Contains(err.Error(), "leads out of") {
		t.Errorf("got %v", err)
	}
}
