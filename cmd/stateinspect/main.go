// Stateinspect opens, checks and rewrites Apache Flink savepoints and checkpoints, with no JVM.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	_ "github.com/stateinspect/stateinspect/cmd/stateinspect/internal/latergc"
)

// The exit statuses.
const (
	exitClean       = 0
	exitFaults      = 1
	exitCannotRun   = 2
	exitInterrupted = 130
)

// errFaults ends a verb that ran, and has already shown the faults or differences that it found.
var errFaults = errors.New("faults or differences found")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills at once.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(run(ctx, os.Args[1:], &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, now: time.Now, ownsProcess: true}))
}

// run is the one place where errors become messages and exit statuses.
func run(ctx context.Context, args []string, a *app) int {
	root := newRoot(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.stopProgress()
	switch {
	case err == nil || errors.Is(err, syscall.EPIPE): // Whoever closed the pipe has what they wanted.
		return exitClean
	case errors.Is(err, errFaults):
		return exitFaults
	case ctx.Err() != nil:
		a.note("stateinspect: interrupted")
		return exitInterrupted
	case !a.started:
		lines := strings.FieldsFunc(err.Error(), func(c rune) bool { return c == '\n' || c == '\t' })
		a.note(fmt.Sprintf("stateinspect: %s. See %q.", strings.Join(lines, " "), cmd.CommandPath()+" --help"))
	case (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && !strings.Contains(err.Error(), "TMPDIR"): // A spill has its own advice.
		a.note("stateinspect: " + err.Error() + ". Make room there, or write to another disk")
	default:
		a.note("stateinspect: " + err.Error())
	}
	return exitCannotRun
}
