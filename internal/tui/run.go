// Package tui is the terminal browser: a stack of views over the reports and rows that the command prints.
//
// A view never reads on the goroutine that handles keys. It starts a task, which posts its
// results back as they come and is cancelled when the view is left.
package tui

import (
	"context"
	"errors"
	"io"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Options say what to browse, and how to reach it.
type Options struct {
	// Path is a snapshot, or a directory of them to pick from.
	Path string
	// Newer, if set, is a later snapshot to compare with.
	Newer string
	// Store lists directories and takes exports. The default is the local disk.
	Store storage.Store
	// Open opens a snapshot. The default is [savepoint.Open] on Store.
	Open func(ctx context.Context, location string) (*savepoint.Savepoint, error)
	// Against names the new job, and NewChecker reads it. Without them there is no UID matching.
	Against    string
	NewChecker func(context.Context, *savepoint.Savepoint) (*redistribute.Checker, error)
	// Flags are added to every command that the browser suggests.
	Flags []string
	// Now is the moment from which ages count. The default is the start of the run.
	Now time.Time
}

func (o Options) withDefaults() Options {
	if o.Store == nil {
		o.Store = storage.Mux{}
	}
	if o.Open == nil {
		o.Open = func(ctx context.Context, location string) (*savepoint.Savepoint, error) {
			return savepoint.Open(ctx, location, &savepoint.Options{Store: o.Store, Progress: new(savepoint.Progress)})
		}
	}
	o.Against = storage.Redact(o.Against)
	if o.Now.IsZero() {
		o.Now = time.Now()
	}
	return o
}

// Run browses on the terminal until the user quits or ctx ends, and leaves the terminal as it found it.
func Run(ctx context.Context, terminal io.Writer, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b := newBrowser(ctx, options)
	program := tea.NewProgram(b, tea.WithContext(ctx), tea.WithOutput(terminal), tea.WithoutSignalHandler())
	b.send = program.Send
	err := b.start()
	if err == nil {
		_, err = program.Run()
	}
	if cancel(); len(b.stack) > 0 {
		b.top().hide()
	}
	b.workers.Wait() // An export that was under way removes its partial file.
	return errors.Join(err, b.failure)
}
