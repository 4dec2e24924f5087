//go:build unix

package main

import (
	"bytes"
	"encoding/base64"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/manual"
)

// terminal is a pseudo-terminal that answers no queries, with the real command running on it.
type terminal struct {
	*testing.T
	cmd         *exec.Cmd
	keyboard    *os.File
	tty         *os.File
	modes       *term.State
	chunks      chan []byte
	output      []byte
	alreadySeen int
}

func onTerminal(t *testing.T, cmd *exec.Cmd, env ...string) *terminal {
	t.Helper()
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	s := &terminal{T: t, cmd: cmd, keyboard: keyboard, tty: tty, chunks: make(chan []byte, 1024)}
	t.Cleanup(func() {
		tty.Close()
		keyboard.Close()
	})
	s.resize(80, 24)
	s.modes, err = term.GetState(int(tty.Fd()))
	s.check(err)
	s.cmd.Env = slices.Concat(cmd.Env, []string{"TERM=xterm-256color", "TMPDIR=" + t.TempDir()}, env)
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = tty, tty, tty
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.check(s.cmd.Start())
	go func() {
		for {
			chunk := make([]byte, 32<<10)
			n, err := keyboard.Read(chunk)
			if s.chunks <- chunk[:n]; err != nil {
				return
			}
		}
	}()
	return s
}

func (s *terminal) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *terminal) resize(columns, rows uint16) {
	s.check(pty.Setsize(s.keyboard, &pty.Winsize{Cols: columns, Rows: rows}))
}

// step types keys, and waits for a text that had not been printed before them.
func (s *terminal) step(keys, text string) {
	s.Helper()
	_, err := s.keyboard.WriteString(keys)
	s.check(err)
	for patience := time.After(time.Minute); ; {
		if at := bytes.Index(s.output[s.alreadySeen:], []byte(text)); at >= 0 {
			s.alreadySeen += at + len(text)
			return
		}
		select {
		case chunk := <-s.chunks:
			s.output = append(s.output, chunk...)
		case <-patience:
			s.Fatalf("after %q, %q never came in %q", keys, text, s.output[s.alreadySeen:])
		}
	}
}

// ends types keys, and expects the command to exit and leave the terminal as it was.
func (s *terminal) ends(keys string, status int) {
	s.Helper()
	const leaveAlternateScreen = "\x1b[?1049l"
	s.step(keys, leaveAlternateScreen)
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != status {
		s.Errorf("%s, want exit status %d", s.cmd.ProcessState, status)
	}
	modes, err := term.GetState(int(s.keyboard.Fd()))
	if s.check(err); *modes != *s.modes {
		s.Errorf("the terminal's modes are %v, and were %v", modes, s.modes)
	}
}

func TestBrowseOnATerminal(t *testing.T) {
	binary := flinktest.Binary(t)
	command := func(args ...string) *exec.Cmd { return exec.CommandContext(t.Context(), binary, args...) }
	colour := regexp.MustCompile(`\x1b\[(\d*;)*[349]\d(;\d*)*m`)

	t.Run("finds the largest key", func(t *testing.T) {
		s := onTerminal(t, command("browse", demoPath(t)))
		s.step("", "2,635")
		s.step("t", `"guest"`)
		s.step("\r", `"cents"`)
		s.step("Y", base64.StdEncoding.EncodeToString([]byte("stateinspect dump ")))
		s.resize(160, 40)
		s.step("", "key_group")
		if s.ends("q", exitClean); !colour.Match(s.output) {
			t.Error("there was no colour")
		}
	})
	t.Run("NO_COLOR, and a signal", func(t *testing.T) {
		s := onTerminal(t, command("browse", demoPath(t)), "NO_COLOR=1")
		s.step("", "2,635")
		s.check(s.cmd.Process.Signal(syscall.SIGTERM))
		if s.ends("", exitInterrupted); colour.Match(s.output) {
			t.Errorf("there was colour: %q", colour.Find(s.output))
		}
	})
	t.Run("a light background gets darker colours", func(t *testing.T) {
		s := onTerminal(t, command("browse", demoPath(t)))
		s.step("", "\x1b]11;?")
		s.step("\x1b]11;rgb:ffff/ffff/ffff\a", "38;5;23")
		s.ends("q", exitClean)
	})
	t.Run("the demo offers it", func(t *testing.T) {
		s := onTerminal(t, command("demo"))
		s.step("", "[Y/n]")
		s.step("\n", "2,635")
		s.ends("\x03", exitClean)
	})
	t.Run("as documented", func(t *testing.T) {
		for _, page := range manual.Pages(t) {
			stage := manual.NewStage(t, page, binary)
			for _, example := range page.Examples(manual.Terminal) {
				for line := range strings.Lines(example.Text) {
					if shell := stage.Shell(t, line); strings.HasPrefix(line, "stateinspect browse") {
						s := onTerminal(t, shell)
						s.step("", "quit")
						s.ends("q", exitClean)
					} else if out, err := shell.CombinedOutput(); err != nil {
						t.Fatalf("%s%v\n%s", line, err, out)
					}
				}
			}
		}
	})
}
