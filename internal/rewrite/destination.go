package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// unitFile matches the name of a file that some job's unit has written.
var unitFile = regexp.MustCompile(`^[a-z2-7]{10}-\d{6,}(-\d+)?$`)

// claimDir fails unless the output directory is missing, empty, or holds only what a killed run has left.
//
// That run might still be alive, so its files go only after its partial ones have: it can then no longer commit. Where there are
// none to take away, as in an object store, its files stay. They are in nobody's way, since each run has names of its own.
func (j *Job) claimDir(ctx context.Context) (existed bool, err error) {
	info, err := j.Store.Stat(ctx, j.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	taken := fmt.Errorf("%s: %w. The output must be a new or empty directory", storage.Redact(j.Dir), fs.ErrExist)
	if !info.IsDir {
		return true, taken
	}
	var partial, whole []string
	for entry, err := range j.Store.List(ctx, j.Dir, false) {
		switch name := storage.Base(entry.Location); {
		case err != nil:
			return true, err
		case !entry.IsDir && storage.IsPartial(name):
			partial = append(partial, entry.Location)
		case !entry.IsDir && unitFile.MatchString(name):
			whole = append(whole, entry.Location)
		default:
			return true, taken
		}
	}
	if len(partial) == 0 && len(whole) > 0 {
		j.Ledger.warn("leftover-files", report.Location{},
			fmt.Sprintf("The output holds files of an earlier run that did not finish, such as %s.", storage.Base(whole[0])),
			fmt.Sprintf("The snapshot needs only _metadata and the files that start with %s. Remove the others.", j.Token))
	}
	if len(partial) == 0 || j.DryRun {
		return true, nil
	}
	for _, location := range slices.Concat(partial, whole) {
		if err := j.Store.Remove(ctx, location); err != nil {
			return true, fmt.Errorf("cannot clear away an earlier run, which may still be at work: %w", err)
		}
	}
	return true, nil
}

// written lists the files that a job may have made, so that a failed one leaves nothing.
type written struct {
	mu    sync.Mutex
	names []string
}

func (w *written) add(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.names = append(w.names, name)
}

// forget is for a name that is now someone else's.
func (w *written) forget(name string) {
	w.names = slices.DeleteFunc(w.names, func(other string) bool { return other == name })
}

// remove goes backwards, so that _metadata is the first to go. The failure that led here is the one to report.
func (w *written) remove(ctx context.Context, store storage.Store, dir string, withDir bool) {
	for _, name := range slices.Backward(w.names) {
		_ = store.Remove(ctx, storage.Join(dir, name))
	}
	if withDir {
		_ = store.Remove(ctx, dir)
	}
}
