//go:build e2e

package flinktest

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
)

// The releases that end-to-end checks run.
const (
	Flink1 = "1.20.1"
	Flink2 = "2.3.0"
)

// Options are those of fixtures/flink/run. Zero values take its defaults; Flink and Backend are required.
type Options struct {
	Flink, Backend              string
	Parallelism, MaxParallelism int
	// Args are any further options, such as "--uid", "OLD=NEW".
	Args []string
}

func (o Options) args() []string {
	args := append([]string{"--flink", o.Flink, "--backend", o.Backend}, o.Args...)
	if o.Parallelism != 0 {
		args = append(args, "--parallelism", strconv.Itoa(o.Parallelism))
	}
	if o.MaxParallelism != 0 {
		args = append(args, "--max-parallelism", strconv.Itoa(o.MaxParallelism))
	}
	return args
}

// Make has Flink run a job and take a snapshot of the given format, in a folder that is removed when the test ends.
func Make(t testing.TB, job, format string, o Options) Case {
	t.Helper()
	dir := filepath.Join(t.TempDir(), fmt.Sprintf("%s-%s-%s-%s", o.Flink, job, o.Backend, format))
	_, err := Run(t, append([]string{"make", job, "--format", format, "--out", dir}, o.args()...)...)
	must.Succeed(t, err)
	return load(t, dir)
}

// Restore has Flink restore a snapshot into a job, and returns the rows that the job then holds, as JSON Lines.
// The test fails if the restore does, or if a key or timer is stored where the job cannot reach it.
func Restore(t testing.TB, job, snapshot string, o Options) []byte {
	t.Helper()
	rows, err := TryRestore(t, job, snapshot, o)
	must.Succeed(t, err)
	return rows
}

// TryRestore is [Restore] for a test that expects a failure. The error holds Flink's root cause.
func TryRestore(t testing.TB, job, snapshot string, o Options) ([]byte, error) {
	t.Helper()
	return Run(t, append([]string{"restore", job, snapshot}, o.args()...)...)
}

// Run calls fixtures/flink/run and returns its standard output. The error holds its standard error.
func Run(t testing.TB, args ...string) ([]byte, error) {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(filepath.Join(Root(t), "fixtures", "flink", "run"), args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return stdout, fmt.Errorf("fixtures/flink/run %q: %w\n%s", args, err, &stderr)
	}
	return stdout, nil
}
