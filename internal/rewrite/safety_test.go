package rewrite_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// watched is a store that calls step ahead of each write and commit, one at a time.
type watched struct {
	storage.Store
	mu   *sync.Mutex
	step func() error
}

type watchedFile struct {
	storage.Writer
	store watched
}

func (w watched) Create(ctx context.Context, location string) (storage.Writer, error) {
	file, err := w.Store.Create(ctx, location)
	return watchedFile{file, w}, err
}

func (w watched) guard(do func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.step(); err != nil {
		return err
	}
	return do()
}

func (f watchedFile) Write(p []byte) (n int, err error) {
	return n, f.store.guard(func() error {
		n, err = f.Writer.Write(p)
		return err
	})
}

func (f watchedFile) Commit() error { return f.store.guard(f.Writer.Commit) }

// The run is stopped at each of its steps in turn. What the directory holds at that moment is what a kill would leave.
func TestAStoppedRunLeavesNoSnapshot(t *testing.T) {
	source := flinktest.Load(t, "2.3.0-churn-rocksdb-incremental-rescaled").Snapshot()
	for name, edit := range map[string]savepoint.Edit{"copy": savepoint.RenameUID("churn", "new"), "rehash": savepoint.MaxParallelism("", 1000)} {
		for _, failure := range []error{syscall.ENOSPC, context.Canceled} {
			t.Run(name+", "+failure.Error(), func(t *testing.T) {
				steps := 0
				for stoppedAt(t, source, steps, failure, edit) {
					steps++
				}
				if steps < 4 {
					t.Errorf("the run had only %d steps", steps)
				}
			})
		}
	}
}

// stoppedAt returns false once the run has fewer steps than that, and so succeeds.
func stoppedAt(t *testing.T, source string, stepsLeft int, failure error, edit savepoint.Edit) bool {
	dest := filepath.Join(t.TempDir(), "out")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store := watched{unsynced{storage.Local{}}, new(sync.Mutex), func() error {
		if _, err := os.Stat(filepath.Join(dest, "_metadata")); err == nil {
			t.Error("_metadata is there before the last write")
		}
		if stepsLeft--; stepsLeft >= 0 {
			return nil
		}
		if errors.Is(failure, context.Canceled) {
			cancel()
		}
		return failure
	}}
	sp, err := savepoint.Open(ctx, source, &savepoint.Options{Store: store})
	must.Succeed(t, err)
	if _, err = sp.Rewrite(ctx, dest, edit); stepsLeft >= 0 {
		must.Succeed(t, err)
		return false
	}
	if _, statErr := os.Stat(dest); !errors.Is(err, failure) || !errors.Is(statErr, fs.ErrNotExist) {
		t.Fatalf("the run ended with %v, and its directory: %v", err, statErr)
	}
	return true
}

func TestTheOutputMustBeNewAndOutsideTheSource(t *testing.T) {
	root := t.TempDir()
	job, link, taken := filepath.Join(root, "job"), filepath.Join(root, "link"), filepath.Join(root, "taken")
	must.Succeed(t, os.CopyFS(job, os.DirFS(flinktest.Load(t, "1.20.1-churn-rocksdb-incremental-rescaled").Snapshot())))
	must.Succeed(t, errors.Join(os.Symlink(job, link), os.WriteFile(taken, nil, 0o666)))
	sp := open(t, job)
	for dest, reason := range map[string]string{
		sp.Dir: "within the source", job + "/shared/new": "within the source", link + "/chk-99": "within the source", "file://" + job + "/x": "within the source",
		root: "new or empty", taken: "new or empty",
	} {
		if _, err := sp.Rewrite(t.Context(), dest); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: want %q, got %v", dest, reason, err)
		}
	}
	_, err := sp.Rewrite(t.Context(), job+"-2")
	must.Succeed(t, err)
}

func TestDamageStopsARewriteUnlessItIsDropped(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS(flinktest.Load(t, demo).Snapshot())))
	files, err := filepath.Glob(filepath.Join(dir, "*-*"))
	must.Succeed(t, err)
	must.Succeed(t, os.Truncate(files[0], 30_000))
	sp := open(t, dir)
	for _, edit := range (edits{{}, savepoint.DryRun(), savepoint.MaxParallelism("", 256), savepoint.RenameState("orders", "cart", "basket")}) {
		expectRefusal(t, sp, "has no data at byte 30000", edit)
	}
	rewrite(t, sp, savepoint.DropOperator("orders"))
}

// The first run is held at its first row. To the second it looks as if it had been killed.
func TestARetryTakesOverFromAnUnfinishedRun(t *testing.T) {
	dest := filepath.Join(t.TempDir(), "out")
	sp, err := savepoint.Open(t.Context(), flinktest.Load(t, demo).Snapshot(), nil)
	must.Succeed(t, err)
	var second *savepoint.Rewritten
	retry := sync.OnceValue(func() (err error) {
		if err = os.WriteFile(filepath.Join(dest, "abcdefg234-000001"), nil, 0o666); err == nil {
			second, err = sp.Rewrite(t.Context(), dest)
		}
		return err
	})
	held := savepoint.DeleteRows(savepoint.Query{Operator: "orders", Filter: func() func(*savepoint.Row) (bool, error) {
		return func(*savepoint.Row) (bool, error) { return true, retry() }
	}})
	if _, err := sp.Rewrite(t.Context(), dest, held); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the first run ended with %v", err)
	}
	must.Succeed(t, retry())
	expectRows(t, rowsOf(t, sp), rowsOf(t, open(t, dest)), flinktest.Rules{})
	if entries, err := os.ReadDir(dest); len(entries) != second.Files {
		t.Errorf("the second run wrote %d files, and there are %v (%v)", second.Files, entries, err)
	}

	must.Succeed(t, os.Remove(filepath.Join(dest, "_metadata")))
	third, err := sp.Rewrite(t.Context(), dest)
	must.Succeed(t, err)
	if entries, _ := os.ReadDir(dest); len(entries) != 2*second.Files-1 || len(third.Findings) != 1 {
		t.Errorf("with no partial file to take away, %v are left, and the findings are %v", entries, third.Findings)
	}
}

func TestARunThatLosesItsPartialFileCannotCommit(t *testing.T) {
	dest := filepath.Join(t.TempDir(), "out")
	sp, err := savepoint.Open(t.Context(), flinktest.Load(t, demo).Snapshot(), nil)
	must.Succeed(t, err)
	takeAway := sync.OnceValue(func() error {
		partial, _ := filepath.Glob(filepath.Join(dest, ".partial-*"))
		return os.Remove(strings.Join(partial, ""))
	})
	_, err = sp.Rewrite(t.Context(), dest, savepoint.DeleteRows(savepoint.Query{Operator: "orders", Filter: func() func(*savepoint.Row) (bool, error) {
		return func(*savepoint.Row) (bool, error) { return true, takeAway() }
	}}))
	if _, statErr := os.Stat(dest); err == nil || !strings.Contains(err.Error(), "taken over") || statErr == nil {
		t.Errorf("the run ended with %v, and its directory: %v", err, statErr)
	}
}
