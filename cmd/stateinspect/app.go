package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// app is what the verbs share: the streams, the clock and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	now            func() time.Time
	ownsProcess    bool // false under test, where the runtime's settings are not ours to change

	json     bool
	mapPaths []string
	options  savepoint.Options
	// beforeOpen and afterOpen let a global flag take part in opening each snapshot.
	beforeOpen []func(context.Context, *savepoint.Options) error
	afterOpen  []func(context.Context, *savepoint.Savepoint) error

	started     bool // the command line was understood
	endProgress func()
}

// start turns the global flags into options.
func (a *app) start() error {
	const leastMemory = 16 << 20
	if a.options.Jobs < 0 {
		return errors.New("--jobs cannot be negative")
	}
	if a.options.Memory < leastMemory {
		return fmt.Errorf("--memory must be at least %s", report.Bytes(leastMemory))
	}
	for _, pair := range a.mapPaths {
		old, now, ok := cutMapping(pair)
		if !ok {
			return fmt.Errorf("--map-path takes OLD=NEW, not %q", pair)
		}
		a.options.MapPaths = append(a.options.MapPaths, savepoint.PathMapping{Old: old, New: now})
	}
	if a.ownsProcess {
		const program = 58 << 20 // code and static data, which the runtime does not count
		debug.SetMemoryLimit(max(a.options.Memory-program, a.options.Memory/2))
	}
	a.options.Store, a.options.Progress, a.started = storeWithin(a.options.Memory), new(savepoint.Progress), true
	if isTerminal(a.stderr) {
		a.endProgress = showProgress(a.stderr, a.options.Progress)
	}
	return nil
}

// cutMapping splits OLD=NEW. A path may hold "=" too, as in date=2024, so one that a path or URI follows comes first.
func cutMapping(pair string) (old, now string, ok bool) {
	if at := regexp.MustCompile(`=(/|\.\.?/|[a-z][a-z0-9]*:/)`).FindStringIndex(pair); at != nil {
		return pair[:at[0]], pair[at[0]+1:], at[0] > 0
	}
	old, now, ok = strings.Cut(pair, "=")
	return old, now, ok && old != "" && now != ""
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// openOptions returns the options for a snapshot, as the global flags set them.
func (a *app) openOptions(ctx context.Context) (*savepoint.Options, error) {
	options := a.options
	for _, hook := range a.beforeOpen {
		if err := hook(ctx, &options); err != nil {
			return nil, err
		}
	}
	return &options, nil
}

// open opens a verb's PATH.
func (a *app) open(ctx context.Context, path string) (*savepoint.Savepoint, error) {
	options, err := a.openOptions(ctx)
	if err != nil {
		return nil, err
	}
	sp, err := savepoint.Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	if sp.PickedNewest {
		a.note("Reading the newest complete checkpoint, " + sp.Dir)
	}
	for _, hook := range a.afterOpen {
		if err := hook(ctx, sp); err != nil {
			return nil, err
		}
	}
	return sp, nil
}

// onSnapshot is the body of a verb whose first argument is PATH.
func (a *app) onSnapshot(body func(context.Context, *savepoint.Savepoint) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		sp, err := a.open(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return body(cmd.Context(), sp)
	}
}
