package tui

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/savepoint"
)

var update = flag.Bool("update", false, "rewrite the golden screens and the picture")

const demo = "2.3.0-demo-hashmap-canonical"

// user drives a browser as Bubble Tea would, but waits after each key until every task has ended.
type user struct {
	testing.TB
	b        *browser
	messages chan tea.Msg
}

// launch starts a browser at 80x24, and lets no task's results in yet.
func launch(t testing.TB, options Options) *user {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	options.Now = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)
	u := &user{t, newBrowser(ctx, options), make(chan tea.Msg)}
	u.b.send = func(msg tea.Msg) {
		select {
		case u.messages <- msg:
		case <-ctx.Done():
		}
	}
	t.Cleanup(func() {
		cancel()
		u.b.workers.Wait()
	})
	if err := u.b.start(); err != nil {
		t.Fatal(err)
	}
	return u.resize(80, 24)
}

func browse(t testing.TB, options Options) *user {
	t.Helper()
	return launch(t, options).settle()
}

func (u *user) resize(width, height int) *user {
	u.b.Update(tea.WindowSizeMsg{Width: width, Height: height})
	u.b.View()
	return u
}

func (u *user) settle() *user {
	for u.b.running > 0 {
		u.b.Update(<-u.messages)
	}
	u.b.View()
	return u
}

var namedKeys = map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "space": tea.KeySpace, "pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown}

// hurry presses a key and does not wait.
func (u *user) hurry(key string) {
	msg := tea.KeyPressMsg{Code: []rune(key)[0], Text: key}
	if code, named := namedKeys[key]; named {
		msg = tea.KeyPressMsg{Code: code}
	}
	u.b.Update(msg)
	u.b.View()
}

// press takes keys separated by spaces.
func (u *user) press(keys string) *user {
	for key := range strings.FieldsSeq(keys) {
		u.hurry(key)
		u.settle()
	}
	return u
}

// answer replaces the text of the prompt, and accepts it.
func (u *user) answer(text string) *user {
	u.b.Update(tea.KeyPressMsg{Code: 'u', Mod: tea.ModCtrl})
	u.b.Update(tea.PasteMsg{Content: text})
	return u.press("enter")
}

func (u *user) screen() string {
	return regexp.MustCompile(` +(\n|$)`).ReplaceAllString(ansi.Strip(u.b.View().Content), "$1")
}

func (u *user) sees(texts ...string) *user {
	u.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(u.screen()), " "), text) {
			u.Fatalf("the screen lacks %q:\n%s", text, u.screen())
		}
	}
	return u
}

// golden compares the screen with testdata/NAME.txt.
func (u *user) golden(name string) *user {
	u.Helper()
	compareFile(u, filepath.Join(repository, "internal", "tui", "testdata", name+".txt"), u.screen()+"\n")
	return u
}

// repository is taken before any test changes the directory.
var repository, _ = filepath.Abs("../..")

func compareFile(t testing.TB, file, got string) {
	t.Helper()
	if *update {
		must.Succeed(t, os.WriteFile(file, []byte(got), 0o644))
	}
	want, err := os.ReadFile(file)
	must.Succeed(t, err)
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s differs; if that is meant, run go test ./tui -update (-want +got):\n%s", filepath.Base(file), diff)
	}
}

// inShop moves to a new directory that has a copy of the demo savepoint as "shop".
func inShop(t testing.TB) Options {
	t.Helper()
	source := flinktest.Load(t, demo).Snapshot()
	t.Chdir(t.TempDir())
	must.Succeed(t, os.CopyFS("shop", os.DirFS(source)))
	return Options{Path: "shop"}
}

// against adds a new job, given as the text of a file.
func against(options Options, job string) Options {
	options.Against = "job.txt"
	options.NewChecker = func(ctx context.Context, sp *savepoint.Savepoint) (*redistribute.Checker, error) {
		parsed, err := redistribute.ParseJob(strings.NewReader(job))
		if err != nil {
			return nil, err
		}
		return redistribute.NewChecker(ctx, sp, parsed)
	}
	return options
}

// changedJob renames orders to carts, and has lost revenue.
const changedJob = "source\nparse\ncarts\nshipping\nfraud-rules\nloyalty\n"
