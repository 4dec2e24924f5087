package flinktest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
)

// Build builds the command into dir with the given build tags, and returns its path.
func Build(dir, tags string) (string, error) {
	binary := filepath.Join(dir, "stateinspect")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	out, err := exec.Command("go", "build", "-tags", tags, "-o", binary, "github.com/stateinspect/stateinspect/cmd/stateinspect").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return binary, nil
}

// Binary builds the command, without the cloud stores so that it links quickly, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := Build(t.TempDir(), "nocloud")
	must.Succeed(t, err)
	return binary
}
