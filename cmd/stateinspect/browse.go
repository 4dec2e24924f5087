package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stateinspect/stateinspect/internal/tui"
	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/savepoint"
)

func init() { verbs = append(verbs, browseVerb) }

func browseVerb(a *app) *cobra.Command {
	var against string
	cmd := &cobra.Command{
		Use:     "browse PATH [NEWER]",
		GroupID: groupLook,
		Short:   "Explore a snapshot in the terminal",
		Long: `Explore a snapshot in the terminal: operators, states, rows and values, a live rescale, and
the findings of lint and verify. ? lists the keys.

PATH may also be a directory of snapshots, to pick one from. With NEWER, a later snapshot,
it shows what changed. With --against, it matches the operators with those of a new job.`,
		Example: `  stateinspect browse backups/savepoint-1a2b
  stateinspect browse s3://flink/checkpoints
  stateinspect browse backups/savepoint-1a2b --against uids.txt`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return takes("PATH")(cmd, args)
			}
			return takes("PATH", "NEWER")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.json || !isTerminal(a.stdout) {
				return errors.New(`browse needs a terminal, and prints no JSON. For a pipe or a script, start with "stateinspect info PATH"`)
			}
			options := tui.Options{Path: args[0], Open: a.open, Against: against, Flags: givenGlobalFlags(cmd)}
			if len(args) > 1 {
				options.Newer = args[1]
			}
			if against != "" {
				options.NewChecker = func(ctx context.Context, sp *savepoint.Savepoint) (*redistribute.Checker, error) {
					return a.newChecker(ctx, sp, against)
				}
			}
			return a.browse(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&against, "against", "", "match the operators with those of the `NEW` job, as check does")
	return cmd
}

// browse hands the terminal to the browser. Notes that come meanwhile are printed when it has ended.
func (a *app) browse(ctx context.Context, options tui.Options) error {
	a.stopProgress()
	stderr, notes := a.stderr, new(heldNotes)
	a.stderr = notes
	defer func() {
		a.stderr = stderr
		_, _ = io.Copy(stderr, &notes.text)
	}()
	options.Store, options.Now = a.options.Store, a.now()
	return tui.Run(ctx, a.stdout, options)
}

type heldNotes struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (n *heldNotes) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.Write(p)
}

// givenGlobalFlags repeats the global flags of this run, which another verb needs to open the same snapshot.
func givenGlobalFlags(cmd *cobra.Command) (words []string) {
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if flag.Changed {
				words = append(words, fmt.Sprintf("--%s=%s", flag.Name, value))
			}
		}
	})
	return words
}
