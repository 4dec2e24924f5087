package inspect_test

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/fixtures"
	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func ExampleListFiles() {
	ctx := context.Background()
	sp, err := savepoint.Open(ctx, ".", &savepoint.Options{Store: storage.FS(fixtures.Demo)})
	if err != nil {
		log.Fatal(err)
	}
	list, err := inspect.ListFiles(ctx, sp)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(storage.Base(list.Files[0].Path), list.Files[0].Status)
	// Output: _metadata ok
}

func ExampleFindOrphans() {
	root := "../fixtures/snapshots/1.20.1-churn-rocksdb-incremental-rescaled"
	orphans, err := inspect.FindOrphans(context.Background(), []string{root}, inspect.OrphanOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(orphans.Snapshots), "snapshot,", len(orphans.Files), "orphans")
	// Output: 1 snapshot, 0 orphans
}

const (
	thisJob  = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	otherJob = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
	day      = 24 * time.Hour
)

// tree is a directory of checkpoint roots.
type tree struct {
	t   *testing.T
	dir string
}

// newTree has a job under root, whose checkpoint is five days old and its files ten.
func newTree(t *testing.T, name string) tree {
	tr := tree{t, must.Get(filepath.EvalSymlinks(t.TempDir()))(t)}
	must.Succeed(t, filepath.WalkDir(copyCase(t, name, tr.path("root", thisJob)), func(path string, entry fs.DirEntry, err error) error {
		if tr.age(path, 10*day); entry.Name() == "_metadata" {
			tr.age(path, 5*day)
		}
		return err
	}))
	return tr
}

func (tr tree) path(names ...string) string { return filepath.Join(tr.dir, filepath.Join(names...)) }

func (tr tree) age(path string, age time.Duration) {
	must.Succeed(tr.t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

func (tr tree) place(names ...string) string {
	must.Succeed(tr.t, os.MkdirAll(filepath.Dir(tr.path(names...)), 0o700))
	return tr.path(names...)
}

func (tr tree) plant(age time.Duration, names ...string) string {
	must.Succeed(tr.t, os.WriteFile(tr.place(names...), []byte("stray"), 0o600))
	tr.age(tr.path(names...), age)
	return tr.path(names...)
}

func (tr tree) move(from string, to ...string) string {
	must.Succeed(tr.t, os.Rename(from, tr.place(to...)))
	return tr.path(to...)
}

func (tr tree) wantOrphans(options inspect.OrphanOptions, roots []string, want ...string) {
	tr.t.Helper()
	var got []string
	for _, file := range must.Get(inspect.FindOrphans(tr.t.Context(), roots, options))(tr.t).Files {
		got = append(got, file.Path)
	}
	slices.Sort(want)
	if mismatch := cmp.Diff(want, got); mismatch != "" {
		tr.t.Errorf("under %v: %s", roots, mismatch)
	}
}

func (tr tree) wantUnderRoot(want ...string) {
	tr.t.Helper()
	tr.wantOrphans(inspect.OrphanOptions{}, []string{tr.path("root")}, want...)
}

func TestEverySnapshotSurvivesLosingItsOrphans(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		if c.Format == "canonical" && c.Job != "demo" || os.Getenv(flinktest.CasesVariable) != "" {
			continue
		}
		tr := newTree(t, c.Name)
		stray := tr.plant(20*day, "root", thisJob, "shared", "stray")
		orphans := must.Get(inspect.FindOrphans(t.Context(), []string{tr.path("root")}, inspect.OrphanOptions{}))(t)
		for _, file := range orphans.Files {
			must.Succeed(t, os.Remove(file.Path))
		}
		list := must.Get(inspect.ListFiles(t.Context(), open(t, tr.path("root", thisJob), nil)))(t)
		if _, err := os.Stat(stray); err == nil || len(list.Findings) > 0 {
			t.Errorf("%s: the orphans are %v, and without them: %v", c.Name, orphans.Files, list.Findings)
		}
	}
}

func TestOnlyOldCheckpointFilesAreOrphans(t *testing.T) {
	tr := newTree(t, rocksCase)
	want := []string{
		tr.plant(6*day, "root", thisJob, "shared", "stray"),
		tr.plant(6*day, "root", thisJob, "chk-2", "abandoned"),
		tr.plant(6*day, "root", otherJob, "shared", "of-a-dead-job"),
	}
	needed := filepath.Base(must.Get(filepath.Glob(tr.path("root", thisJob, "shared", "*-*-*")))(t)[0])
	for _, name := range []string{
		"taskowned/file", "shared/op_KeyedProcess_attempt_0/db/000012.sst", "chk-99/in-progress", "chk-4/._metadata.inprogress.1",
		"dstl/log", "shared/." + needed + ".crc", "notes.txt", "../ha/default/completedCheckpoint1", "../team/shared/report.pdf",
		"../savepoint-aaaaaa-0123456789ab/data",
	} {
		tr.plant(20*day, "root", thisJob, name)
	}
	tr.plant(4*day, "root", thisJob, "shared", "after-the-checkpoint")
	tr.wantUnderRoot(want...)
	tr.wantOrphans(inspect.OrphanOptions{Before: time.Now().Add(-7 * day)}, []string{tr.path("root")})

	// Another job's later checkpoint says nothing about this one's files.
	copyCase(t, "2.3.0-churn-forst-incremental", tr.path("root", "later"))
	tr.wantUnderRoot(want...)

	must.Succeed(t, os.Symlink("root", tr.path("alias")))
	t.Chdir(tr.dir)
	tr.wantOrphans(inspect.OrphanOptions{}, []string{"./root/", "file://" + tr.path("root"), "root/" + thisJob, "alias"}, want...)
}

func TestAChangelogFileMayAwaitItsCheckpoint(t *testing.T) {
	tr := newTree(t, "2.3.0-churn-rocksdb-incremental-changelog-base")
	tr.plant(6*day, "root", thisJob, "dstl", "uploaded-ahead")
	tr.wantUnderRoot(tr.plant(11*day, "root", thisJob, "dstl", "truncated"))
}

func TestFilesThatASnapshotElsewhereNeedsAreNoOrphans(t *testing.T) {
	setUp := func() (tr tree, checkpoint, stray string) {
		tr = newTree(t, rocksCase)
		copyCase(t, demoCase, tr.path("root", "savepoint-1"))
		return tr, open(t, tr.path("root", thisJob), nil).Dir, tr.plant(9*day, "root", thisJob, "shared", "stray")
	}
	tr, checkpoint, stray := setUp()
	tr.move(checkpoint, "root2", otherJob, "chk-5")
	tr.wantOrphans(inspect.OrphanOptions{}, []string{tr.path("root"), tr.path("root2")}, stray)

	tr, checkpoint, stray = setUp() // The root is one job, and its successor lies beside it.
	tr.move(checkpoint, "root", otherJob, "chk-5")
	tr.wantOrphans(inspect.OrphanOptions{}, []string{tr.path("root", thisJob)}, stray)

	tr, checkpoint, stray = setUp()
	must.Succeed(t, os.Symlink(tr.move(checkpoint, "elsewhere", "kept"), tr.path("root", "pinned")))
	must.Succeed(t, os.Symlink("..", tr.path("root", thisJob, "loop")))
	tr.wantUnderRoot(stray)

	tr, _, stray = setUp() // Entropy injection, and a link to a file of another name.
	files := neededPaths(t, open(t, tr.path("root", thisJob), nil))
	tr.move(files[0], "root", "x7Qa", thisJob, "shared", filepath.Base(files[0]))
	must.Succeed(t, os.Symlink(tr.move(files[1], "root", otherJob, "shared", "renamed"), files[1]))
	tr.wantUnderRoot(stray)
}

func TestOrphansAreRefusedOnAnyDoubt(t *testing.T) {
	for says, spoil := range map[string]func(tree) (root string){
		"not a Flink _metadata": func(tr tree) string { tr.plant(day, "root", otherJob, "chk-1", "_metadata"); return "root" },
		"at byte": func(tr tree) string {
			changeFile(t, open(t, tr.path("root", thisJob), nil).MetadataFile, func(data []byte) []byte { return data[:len(data)/2] })
			return "root"
		},
		"holds no _metadata": func(tree) string { return "root/" + thisJob + "/shared" },
		"no such file":       func(tree) string { return "nowhere" },
		"That link": func(tr tree) string {
			must.Succeed(t, os.Symlink("unmounted", tr.path("root", otherJob)))
			return "root"
		},
	} {
		tr := newTree(t, rocksCase)
		if _, err := inspect.FindOrphans(t.Context(), []string{tr.path(spoil(tr))}, inspect.OrphanOptions{}); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

// racingStore lets a job replace its checkpoint just as a listing ends.
type racingStore struct {
	storage.Local
	replace func()
}

func (s racingStore) List(ctx context.Context, dir string, recursive bool) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		if s.Local.List(ctx, dir, recursive)(yield); recursive {
			s.replace()
		}
	}
}

func TestACheckpointReplacedDuringTheSearchStillCounts(t *testing.T) {
	tr := newTree(t, rocksCase)
	copyCase(t, demoCase, tr.path("root", "savepoint-1"))
	checkpoint := open(t, tr.path("root", thisJob), nil).Dir
	store := racingStore{replace: func() { tr.move(checkpoint, "root", thisJob, "chk-100") }}
	tr.wantOrphans(inspect.OrphanOptions{Open: &savepoint.Options{Store: store}}, []string{tr.path("root")}, tr.plant(9*day, "root", thisJob, "shared", "stray"))
}

func TestListFilesSaysWhatLiesOutside(t *testing.T) {
	tr := newTree(t, rocksCase)
	tr.move(tr.path("root", thisJob, "shared"), "old", "shared")
	written := flinktest.Load(t, rocksCase).WrittenAt
	sp := open(t, tr.path("root", thisJob), &savepoint.Options{MapPaths: []savepoint.PathMapping{{Old: written + "/shared", New: tr.path("old", "shared")}}})
	list := must.Get(inspect.ListFiles(t.Context(), sp))(t)
	for _, file := range list.Files {
		if file.Status != inspect.FileOK || file.Outside != strings.Contains(file.Path, "/old/") {
			t.Errorf("%+v", file)
		}
	}
	if len(withCode(list.Findings, "files-outside")) != 1 {
		t.Error(list.Findings)
	}
}
