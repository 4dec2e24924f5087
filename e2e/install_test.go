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

func runIn(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
	return string(out)
}

func TestInstalledCommandAndLibraryWorkOutsideTheCheckout(t *testing.T) {
	root, elsewhere := flinktest.Root(t), t.TempDir()
	t.Setenv("GOBIN", t.TempDir())
	runIn(t, root, "go", "install", "./cmd/stateinspect")
	installed := filepath.Join(os.Getenv("GOBIN"), "stateinspect")
	if tour := runIn(t, elsewhere, installed, "demo", "shop"); !strings.Contains(tour, "orders") {
		t.Errorf("the demo says:\n%s", tour)
	}

	if tour := runIn(t, root, "go", "run", "./cmd/stateinspect", "demo"); !strings.Contains(tour, "parallelism 2 → 3") {
		t.Errorf("the README's first command says:\n%s", tour)
	}

	page, err := os.ReadFile(filepath.Join(root, "docs/library.md"))
	if err != nil {
		t.Fatal(err)
	}
	program := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(page)[1]
	if err := os.WriteFile(filepath.Join(elsewhere, "main.go"), program, 0o600); err != nil {
		t.Fatal(err)
	}
	runIn(t, elsewhere, "go", "mod", "init", "example.com/carts")
	runIn(t, elsewhere, "go", "mod", "edit", "-replace", "github.com/stateinspect/stateinspect="+root)
	runIn(t, elsewhere, "go", "mod", "tidy")

	var cents int64
	for line := range bytes.Lines(flinktest.Load(t, "2.3.0-demo-hashmap-canonical").Rows(t)) {
		var row struct{ Value struct{ Cents int64 } }
		if bytes.Contains(line, []byte(`"state":"cart"`)) && json.Unmarshal(line, &row) == nil {
			cents += row.Value.Cents
		}
	}
	if got, want := runIn(t, elsewhere, "go", "run", "."), fmt.Sprintln(cents, "cents in all carts"); got != want {
		t.Errorf("the program prints %q, want %q", got, want)
	}
	if info := runIn(t, elsewhere, installed, "info", "shop-v2"); !regexp.MustCompile(`carts +\w+ +2 +1024`).MatchString(info) {
		t.Errorf("the program wrote:\n%s", info)
	}
	heavy := regexp.MustCompile(`(?m)^.*(gocloud|aws|azure|cloud\.google|starlark|parquet|charm|protobuf).*$`)
	if linked := heavy.FindString(runIn(t, elsewhere, "go", "list", "-deps", ".")); linked != "" {
		t.Errorf("a user of savepoint links %s", linked)
	}
}
