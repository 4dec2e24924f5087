//go:build e2e

package stores_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// upload copies a local directory to a store.
func upload(tb testing.TB, dir string, store storage.Store, location string) {
	tb.Helper()
	dir, err := filepath.Abs(dir)
	must.Succeed(tb, err)
	copyTree(tb, storage.Local{}, dir, store, location)
}

// download copies a directory of a store, and returns where to.
func download(tb testing.TB, store storage.Store, location string) string {
	tb.Helper()
	dir := tb.TempDir()
	copyTree(tb, store, location, storage.Local{}, dir)
	return dir
}

func copyTree(tb testing.TB, from storage.Store, dir string, to storage.Store, location string) {
	tb.Helper()
	var copiers errgroup.Group
	copiers.SetLimit(4)
	for file, err := range from.List(tb.Context(), dir, true) {
		must.Succeed(tb, err)
		blob := storage.Blob{Store: from, Location: file.Location, Size: file.Size}
		copiers.Go(func() error {
			return storage.Copy(tb.Context(), blob, to, storage.Join(location, strings.TrimPrefix(file.Location, dir)))
		})
	}
	must.Succeed(tb, copiers.Wait())
}

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "stateinspect"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) { return flinktest.Build(buildDir, "") })

func command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	binary, err := build()
	must.Succeed(tb, err)
	return exec.CommandContext(tb.Context(), binary, args...)
}

type outcome struct {
	stdout, stderr string
	status         int
}

func run(tb testing.TB, args ...string) outcome {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	process := command(tb, args...)
	process.Stdout, process.Stderr = &stdout, &stderr
	if err := process.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			tb.Fatal(err)
		}
	}
	return outcome{stdout.String(), stderr.String(), process.ProcessState.ExitCode()}
}

func succeed(tb testing.TB, args ...string) string {
	tb.Helper()
	got := run(tb, args...)
	if got.status != 0 {
		tb.Fatalf("%q: exit status %d\n%s", args, got.status, got.stderr)
	}
	return got.stdout
}
