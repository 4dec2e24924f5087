package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

// props are the names that examples use, and the fixtures that stand behind them.
var props = map[string]string{
	"shop":             "snapshots/2.3.0-demo-hashmap-canonical/snapshot",
	"checkpoints/7f3c": "snapshots/2.3.0-churn-rocksdb-incremental-rescaled/snapshot",
	"kafka-job":        "connectors/savepoints/2.2.0",
	"pojo-job":         "snapshots/2.3.0-java-keys-hashmap-canonical/snapshot",
	"proto-job":        "snapshots/1.20.1-protobuf-hashmap-canonical",
}

// Prop returns the fixture that examples know by name.
func Prop(t testing.TB, name string) string {
	return filepath.Join(flinktest.Root(t), "fixtures", props[name])
}

// A Stage is the folder in which one page's examples run, in order.
type Stage struct {
	Dir    string
	binary string
}

// NewStage copies the fixtures that a page names, and does not write itself, into a new folder.
func NewStage(t testing.TB, page Page, binary string) Stage {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the examples are written for bash")
	}
	stage := Stage{t.TempDir(), binary}
	for name := range props {
		if top, _, _ := strings.Cut(name, "/"); strings.Contains(page.Text, top) && !regexp.MustCompile(`(?m)^(\$ )?stateinspect demo `+name).MatchString(page.Text) {
			must.Succeed(t, os.CopyFS(filepath.Join(stage.Dir, name), os.DirFS(Prop(t, name))))
		}
	}
	return stage
}

// Shell prepares a script that stops at the first command which fails.
func (s Stage) Shell(t testing.TB, script string) *exec.Cmd {
	shell := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	shell.Dir, shell.Env = s.Dir, append(os.Environ(), "LC_ALL=C", "PATH="+filepath.Dir(s.binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	return shell
}

// Run runs an example, and says how it departs from the page.
func (s Stage) Run(t testing.TB, example Block) error {
	switch example.Language {
	case "go":
		return s.runProgram(t, example.Text)
	case "console":
		return s.replay(t, example.Text)
	}
	return succeed(s.Shell(t, example.Text), example.Text)
}

func succeed(cmd *exec.Cmd, source string) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s\n%s", err, source, out[max(0, len(out)-1000):])
	}
	return nil
}

func (s Stage) runProgram(t testing.TB, text string) error {
	program := filepath.Join(t.TempDir(), "example")
	must.Succeed(t, os.WriteFile(program+".go", []byte(text), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program+".exe", program+".go")
	build.Dir = flinktest.Root(t)
	if err := succeed(build, text); err != nil {
		return err
	}
	run := exec.CommandContext(t.Context(), program+".exe")
	run.Dir = s.Dir
	return succeed(run, text)
}

func (s Stage) replay(t testing.TB, transcript string) error {
	exchanges := regexp.MustCompile(`(?m)^\$ `).Split(transcript, -1)
	if exchanges[0] != "" {
		return fmt.Errorf("no command prints\n%s", exchanges[0])
	}
	for _, exchange := range exchanges[1:] {
		line, shown, _ := strings.Cut(exchange, "\n")
		shell := s.Shell(t, line)
		out, err := shell.CombinedOutput()
		pattern := regexp.MustCompile(`(?m)^…\n`).ReplaceAllLiteralString(regexp.QuoteMeta(shown), `(.*\n)*`)
		if err != nil && shell.ProcessState.ExitCode() != 1 || !regexp.MustCompile(`\A`+pattern+`\z`).Match(out) {
			return fmt.Errorf("%s (%s) prints\n%.4000s\nbut the page shows\n%s", line, shell.ProcessState, out, shown)
		}
	}
	return nil
}
