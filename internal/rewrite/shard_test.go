package rewrite_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	internal "github.com/stateinspect/stateinspect/internal/rewrite"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// shardedRun is what every process of a run is told.
type shardedRun struct {
	source, dest, tag string
	count             int
	edits             []savepoint.Edit
	options           savepoint.Options
}

func newRun(t *testing.T, name string, count int, edits ...savepoint.Edit) shardedRun {
	t.Helper()
	return shardedRun{
		source: flinktest.Load(t, name).Snapshot(), dest: filepath.Join(t.TempDir(), "out"), count: count, edits: edits,
		options: savepoint.Options{Store: unsynced{storage.Local{}}},
	}
}

func rehashing(t *testing.T, count int) shardedRun {
	t.Helper()
	return newRun(t, demo, count, savepoint.MaxParallelism("", 1000), savepoint.Parallelism("", 5))
}

func (r shardedRun) piece(ctx context.Context, phase, index int) (*savepoint.RewrittenPiece, error) {
	sp, err := savepoint.Open(ctx, r.source, &r.options)
	if err != nil {
		return nil, err
	}
	return sp.RewritePiece(ctx, r.dest, savepoint.Piece{Shard: savepoint.Shard{Index: index, Count: r.count}, Phase: phase, Tag: r.tag}, r.edits...)
}

func (r shardedRun) phases(ctx context.Context, phases ...int) error {
	for _, phase := range phases {
		for index := r.count - 1; index >= 0; index-- {
			if _, err := r.piece(ctx, phase, index); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r shardedRun) finish(ctx context.Context) (*savepoint.Rewritten, error) {
	sp, err := savepoint.Open(ctx, r.source, &r.options)
	if err != nil {
		return nil, err
	}
	return sp.FinishRewrite(ctx, r.dest, r.count, r.tag, r.edits...)
}

func (r shardedRun) all(ctx context.Context) (*savepoint.Rewritten, error) {
	if err := r.phases(ctx, 1, 2); err != nil {
		return nil, err
	}
	return r.finish(ctx)
}

// expectWhole checks that the output has the rows of one process's, and no file that it does not need.
func (r shardedRun) expectWhole(t *testing.T) {
	t.Helper()
	got := open(t, r.dest)
	if !sameRows(t, rewrite(t, open(t, r.source), r.edits...), got) {
		t.Error("the rows differ from one process's")
	}
	if entries, _ := os.ReadDir(r.dest); len(entries) != len(got.Files())+1 {
		t.Errorf("the output needs %d files beside _metadata, and holds %v", len(got.Files()), entries)
	}
}

func sameRows(t *testing.T, a, b *savepoint.Savepoint) bool {
	t.Helper()
	return slices.Equal(slices.Sorted(strings.Lines(string(rowsOf(t, a)))), slices.Sorted(strings.Lines(string(rowsOf(t, b)))))
}

func (r shardedRun) glob(t *testing.T, pattern string) []string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(r.dest, pattern))
	if len(files) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return files
}

func expectError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q and %q", err, kind, text)
	}
}

// Whatever one process writes or refuses, so do pieces.
func TestPiecesAgreeWithOneProcess(t *testing.T) {
	internal.UseSmallStages(t)
	plans := [][]savepoint.Edit{{savepoint.MaxParallelism("", 300)}, {savepoint.Compress(), savepoint.Parallelism("", 3)}, nil}
	written := 0
	for i, c := range flinktest.Cases(t) {
		run := newRun(t, c.Name, 2+i%2, plans[i%len(plans)]...)
		want, refused := open(t, run.source).Rewrite(t.Context(), filepath.Join(t.TempDir(), "whole"), run.edits...)
		got, err := run.all(t.Context())
		if (err == nil) != (refused == nil) {
			t.Errorf("%s: pieces give %v, and one process %v", c.Name, err, refused)
		}
		if err != nil || refused != nil {
			continue
		}
		written++
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(*want), cmpopts.IgnoreFields(*want, "Output", "Bytes")); diff != "" {
			t.Errorf("%s: the reports differ:\n%s", c.Name, diff)
		}
		if !sameRows(t, open(t, want.Output), open(t, run.dest)) {
			t.Errorf("%s: the rows differ", c.Name)
		}
	}
	if cases := len(flinktest.Cases(t)); written < cases/2 {
		t.Errorf("only %d of %d were written", written, cases)
	}
}

func TestTwinsAtOnce(t *testing.T) {
	run := rehashing(t, 3)
	run.options.Store = storage.Local{}
	together := func(step func(index int) error) {
		var twins sync.WaitGroup
		for i := range 2 * run.count {
			twins.Go(func() {
				if err := step(i % run.count); err != nil && !errors.Is(err, savepoint.ErrFinished) {
					t.Error(err)
				}
			})
		}
		twins.Wait()
	}
	for _, phase := range []int{1, 2} {
		together(func(index int) error {
			_, err := run.piece(t.Context(), phase, index)
			return err
		})
	}
	together(func(int) error {
		_, err := run.finish(t.Context())
		return err
	})
	run.expectWhole(t)
}

// hooked calls a function before it starts or removes a file.
type hooked struct {
	storage.Store
	before func() error
}

func (h hooked) Create(ctx context.Context, location string) (storage.Writer, error) {
	if err := h.before(); err != nil {
		return nil, err
	}
	return h.Store.Create(ctx, location)
}

func (h hooked) Remove(ctx context.Context, location string) error {
	if err := h.before(); err != nil {
		return err
	}
	return h.Store.Remove(ctx, location)
}

func TestARunKilledAtAnyWriteCanBeRunAgain(t *testing.T) {
	errKilled := errors.New("killed")
	for limit := int64(0); ; limit++ {
		run := rehashing(t, 2)
		var writes atomic.Int64
		doomed := run
		doomed.options.Store = hooked{run.options.Store, func() error {
			if writes.Add(1) > limit {
				return errKilled
			}
			return nil
		}}
		if _, err := doomed.all(t.Context()); err == nil {
			return
		} else if !errors.Is(err, errKilled) {
			t.Fatal(err)
		}
		run.options.Jobs, run.options.Memory = 1, 16<<20 // Another machine takes over.
		if _, err := run.all(t.Context()); !errors.Is(err, savepoint.ErrFinished) {
			must.Succeed(t, err)
		}
		run.expectWhole(t)
	}
}

func TestATwinThatWakesAfterTheFinishLeavesNothing(t *testing.T) {
	for _, phase := range []int{1, 2} {
		run := rehashing(t, 2)
		if phase == 2 {
			must.Succeed(t, run.phases(t.Context(), 1))
		}
		late := run
		late.options.Store = hooked{run.options.Store, sync.OnceValue(func() error {
			_, err := run.all(t.Context())
			return err
		})}
		if _, err := late.piece(t.Context(), phase, 1); !errors.Is(err, savepoint.ErrFinished) {
			t.Errorf("phase %d: %v", phase, err)
		}
		run.expectWhole(t)
	}
}

func TestAPieceThatLosesToItsTwinSucceeds(t *testing.T) {
	for _, claimed := range []bool{false, true} {
		run := newRun(t, demo, 1, savepoint.Compress())
		if claimed {
			must.Succeed(t, run.phases(t.Context(), 1))
		}
		loser := run
		loser.options.Store = hooked{run.options.Store, sync.OnceValue(func() error {
			return errors.Join(run.phases(t.Context(), 2), errors.New("turned away"))
		})}
		if done, err := loser.piece(t.Context(), 2, 0); err != nil || !done.Repeated {
			t.Errorf("%+v, %v", done, err)
		}
	}
}

func TestASnapshotWithoutFilesIsKnownAsFinished(t *testing.T) {
	run := newRun(t, "2.3.0-churn-hashmap-canonical", 2)
	_, err := run.all(t.Context())
	must.Succeed(t, err)
	_, err = run.finish(t.Context())
	expectError(t, err, savepoint.ErrFinished, "")
	run.count++
	_, err = run.finish(t.Context())
	expectError(t, err, fs.ErrExist, "not from this run")
}

func TestPiecesOfOtherRunsAreRefused(t *testing.T) {
	moment := time.UnixMilli(1e12)
	row := `{"operator":"orders","state":"cart","key":"new","value":null}`
	edits := func(at time.Time, maxParallelism int, imported string) []savepoint.Edit {
		return []savepoint.Edit{savepoint.AddTTL("orders", "cart", at), savepoint.MaxParallelism("", maxParallelism), importing(imported)}
	}
	run := newRun(t, demo, 2, edits(moment, 256, row)...)
	must.Succeed(t, run.phases(t.Context(), 1))
	copied := rewrite(t, open(t, run.source)).Dir
	for _, other := range []struct {
		reason string
		change func(*shardedRun)
	}{
		{"in 2 pieces, not 3", func(r *shardedRun) { r.count = 3 }},
		{"another snapshot", func(r *shardedRun) { r.source = copied }},
		{"other flags", func(r *shardedRun) { r.tag = "another script" }},
		{"other flags", func(r *shardedRun) { r.edits = edits(moment.Add(time.Millisecond), 256, row) }},
		{"other flags", func(r *shardedRun) { r.edits = edits(moment, 512, row) }},
		{"other flags", func(r *shardedRun) { r.edits = edits(moment, 256, strings.Replace(row, "new", "old", 1)) }},
	} {
		stranger := run
		other.change(&stranger)
		_, err := stranger.piece(t.Context(), 2, 0)
		expectError(t, err, fs.ErrExist, other.reason)
		_, err = stranger.finish(t.Context())
		expectError(t, err, fs.ErrExist, other.reason)
	}
	_, err := run.all(t.Context())
	must.Succeed(t, err)
	run.expectWhole(t)
}

func flipLastByte(t *testing.T, file string) {
	t.Helper()
	data, err := os.ReadFile(file)
	must.Succeed(t, err)
	data[len(data)-1]++
	must.Succeed(t, os.WriteFile(file, data, 0o666))
}

func TestLostWorkIsNamedAndCanBeRedone(t *testing.T) {
	run, ctx := rehashing(t, 3), t.Context()
	redo := func(phase, index int, repeated bool) {
		t.Helper()
		if done, err := run.piece(ctx, phase, index); err != nil || done.Repeated != repeated {
			t.Fatalf("piece %d of phase %d: %+v, %v", index, phase, done, err)
		}
	}
	redo(1, 1, false)
	redo(1, 1, true)
	expectError(t, run.phases(ctx, 2), savepoint.ErrIncomplete, "lacks 2 of the 3 pieces of phase 1 (0, 2)")
	must.Succeed(t, run.phases(ctx, 1))

	flipLastByte(t, run.glob(t, "_shards/*.phase-1.0-*")[0])
	expectError(t, run.phases(ctx, 2), savepoint.ErrIncomplete, "Run piece 0/3 of phase 1 again")
	redo(1, 0, false)

	bundle := run.glob(t, "_shards/*.rows.2.*")[0]
	flipLastByte(t, bundle)
	expectError(t, run.phases(ctx, 2), savepoint.ErrIncomplete, "Run piece 2/3 of phase 1 again")
	must.Succeed(t, os.Remove(bundle))
	redo(1, 2, false)
	must.Succeed(t, run.phases(ctx, 2))

	must.Succeed(t, os.Truncate(run.glob(t, "*-0*")[0], 10))
	_, err := run.finish(ctx)
	expectError(t, err, savepoint.ErrIncomplete, "of phase 2 again")
	if _, err := savepoint.Open(ctx, run.dest, nil); err == nil {
		t.Fatal("an unfinished output opens")
	}
	must.Succeed(t, os.WriteFile(filepath.Join(run.dest, storage.PartialName()), nil, 0o666))
	_, err = run.all(ctx)
	must.Succeed(t, err)
	run.expectWhole(t)
}

func TestAnEditThatMatchesNothingInAnyPieceIsRefused(t *testing.T) {
	deleting := func(key string) savepoint.Edit {
		return savepoint.TransformRows(savepoint.Query{}, func() func(*savepoint.Row) (savepoint.Revision, error) {
			return func(row *savepoint.Row) (savepoint.Revision, error) {
				stored, err := row.Key()
				return savepoint.Revision{Delete: stored.String() == key}, err
			}
		})
	}
	run := newRun(t, demo, 3, deleting("nobody"))
	if _, err := run.all(t.Context()); err == nil || err.Error() != refusal(t, open(t, run.source), run.edits...).Error() {
		t.Errorf("got %v", err)
	}
	for row, err := range open(t, run.source).Rows(t.Context(), savepoint.Query{Operator: "orders", State: "cart"}) {
		must.Succeed(t, err)
		key, _ := row.Key()
		run.edits, run.dest = []savepoint.Edit{deleting(key.String())}, t.TempDir()
		break
	}
	_, err := run.all(t.Context())
	must.Succeed(t, err)
	run.expectWhole(t)
}

// readLog lists the files that are read, once for each range.
type readLog struct {
	storage.Store
	mu    sync.Mutex
	files []string
}

func (l *readLog) Read(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = append(l.files, location)
	return l.Store.Read(ctx, location, offset, length)
}

func TestAPieceReadsOneRangeOfEachBundle(t *testing.T) {
	run := newRun(t, demo, 3, savepoint.MaxParallelism("orders", 1000), savepoint.Parallelism("orders", 100))
	must.Succeed(t, run.phases(t.Context(), 1))
	log := &readLog{Store: run.options.Store}
	run.options.Store = log
	must.Succeed(t, run.phases(t.Context(), 2))
	reads := slices.DeleteFunc(log.files, func(file string) bool { return !strings.Contains(file, ".rows.") })
	if bundles := run.glob(t, "_shards/*.rows.*"); len(bundles) != 3 || len(reads) != 3*3 {
		t.Errorf("3 pieces made %d bundles, and read %d ranges", len(bundles), len(reads))
	}
}
