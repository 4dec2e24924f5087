package export

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func glob(t *testing.T, pattern string) []string { return must.Get(filepath.Glob(pattern))(t) }

func sameRows(t *testing.T, want []byte, pattern string) {
	t.Helper()
	var got []byte
	for _, name := range glob(t, pattern) {
		got = append(got, must.Get(os.ReadFile(name))(t)...)
	}
	if diff := flinktest.Diff(want, got, flinktest.Rules{}); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFixtureExports(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			sp := open(t, c.Name, nil)
			want, err := JSONLines(t.Context(), sp, savepoint.Query{}, io.Discard, Options{})
			if err != nil {
				t.Skip(err)
			}
			store := newMemoryStore()
			sp = open(t, c.Name, &savepoint.Options{Store: store})
			result := must.Get(Save(t.Context(), sp, savepoint.Query{}, Output{Location: "mem://bucket/out", Format: FormatParquet}, Options{}))(t)
			var rows int64
			for _, name := range result.Files {
				data := store.files[name]
				rows += must.Get(parquet.OpenFile(bytes.NewReader(data), int64(len(data))))(t).NumRows()
			}
			if _, done := store.files["mem://bucket/out/_SUCCESS"]; rows != want.Rows || !done || len(result.Findings) != len(want.Findings) {
				t.Errorf("got %d rows and %v, want %d and %v", rows, result.Findings, want.Rows, want.Findings)
			}
		})
	}
}

// memoryStore keeps mem: locations in memory, and fails once it has been given so many bytes.
type memoryStore struct {
	storage.Local
	mu    sync.Mutex
	files map[string][]byte
	room  fullWriter
}

func newMemoryStore() *memoryStore {
	return &memoryStore{files: map[string][]byte{}, room: fullWriter{1 << 30}}
}

func (s *memoryStore) Stat(ctx context.Context, location string) (storage.Info, error) {
	if strings.HasPrefix(location, "mem:") {
		return storage.Info{}, os.ErrNotExist
	}
	return s.Local.Stat(ctx, location)
}

func (s *memoryStore) List(ctx context.Context, dir string, recursive bool) iter.Seq2[storage.Info, error] {
	if strings.HasPrefix(dir, "mem:") {
		return func(func(storage.Info, error) bool) {}
	}
	return s.Local.List(ctx, dir, recursive)
}

func (s *memoryStore) Remove(ctx context.Context, location string) error {
	if strings.HasPrefix(location, "mem:") {
		delete(s.files, location)
		return nil
	}
	return s.Local.Remove(ctx, location)
}

func (s *memoryStore) Create(ctx context.Context, location string) (storage.Writer, error) {
	if strings.HasPrefix(location, "mem:") {
		return meteredWriter{&memoryFile{store: s, name: location}, s}, nil
	}
	w, err := s.Local.Create(ctx, location)
	return meteredWriter{w, s}, err
}

type meteredWriter struct {
	storage.Writer
	store *memoryStore
}

func (w meteredWriter) Write(p []byte) (int, error) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if _, err := w.store.room.Write(p); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}

type memoryFile struct {
	bytes.Buffer
	store *memoryStore
	name  string
}

func (*memoryFile) Abort() {}

func (f *memoryFile) Commit() error {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.store.files[f.name] = f.Bytes()
	return nil
}

func TestAFullDiskLeavesNothing(t *testing.T) {
	store := newMemoryStore()
	sp := open(t, demoCase, &savepoint.Options{Store: store})
	for _, format := range formats {
		for _, name := range []string{"out/", "out.csv", "", "mem://bucket/out/"} {
			for _, enough := range []bool{true, false} {
				dir, needed := t.TempDir(), 1<<30-store.room.room
				out := Output{Location: dir + "/" + name, Format: format}
				if strings.HasPrefix(name, "mem:") {
					out.Location = name
				}
				if store.room.room = needed - 1; enough {
					store.room.room = 1 << 30
				}
				clear(store.files)
				_, err := Save(t.Context(), sp, savepoint.Query{}, out, Options{})
				if left := glob(t, dir+"/*"); enough && err != nil || !enough && (!errors.Is(err, errFull) || len(left)+len(store.files) > 0) {
					t.Errorf("%s to %q: got %v, %v and %d remote files", format, name, err, left, len(store.files))
				}
			}
		}
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	sp, dir := open(t, demoCase, nil), t.TempDir()
	must.Get(0, errors.Join(os.WriteFile(dir+"/mine", []byte("mine"), 0o600), os.Symlink(sp.Dir, dir+"/link")))(t)
	for location, want := range map[string]string{
		dir + "/mine": "exists", dir: "already holds", sp.Dir + "/rows": "within the source", dir + "/link/rows": "within the source",
	} {
		for _, q := range []savepoint.Query{{}, {Shard: savepoint.Shard{Count: 2}}} {
			_, err := Save(t.Context(), sp, q, Output{Location: location, Format: FormatJSONLines}, Options{})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", location, err, want)
			}
		}
	}
	if text := must.Get(os.ReadFile(dir + "/mine"))(t); string(text) != "mine" {
		t.Errorf("the file now holds %.20q", text)
	}
}

func TestShardsMayRunTwiceAndAtOnce(t *testing.T) {
	const count = 3
	sp, out := open(t, demoCase, nil), Output{Location: t.TempDir() + "/out", Format: FormatJSONLines}
	var group sync.WaitGroup
	for i := range 2 * count {
		group.Go(func() {
			if _, err := Save(t.Context(), sp, savepoint.Query{Shard: savepoint.Shard{Index: i % count, Count: count}}, out, Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	sameRows(t, jsonLines(t, sp, savepoint.Query{}), out.Location+"/*.jsonl")
	for _, other := range []savepoint.Query{{}, {Shard: savepoint.Shard{Count: 2}}, {State: "cart", Shard: savepoint.Shard{Count: count}}} {
		if _, err := Save(t.Context(), sp, other, out, Options{}); err == nil {
			t.Errorf("%+v was let into the directory of another export", other)
		}
	}
}

func TestASmallBudgetLosesNoRow(t *testing.T) {
	sp, dir := open(t, zooCase, &savepoint.Options{Memory: 5000}), t.TempDir()
	must.Get(Save(t.Context(), sp, savepoint.Query{}, Output{Location: dir, Format: FormatJSONLines}, Options{}))(t)
	sameRows(t, jsonLines(t, sp, savepoint.Query{}), dir+"/*")
}

func TestStoredNamesStayInsideTheDirectory(t *testing.T) {
	var states []*savepoint.State
	op := &savepoint.Operator{UID: "../.."}
	for _, name := range []string{"../../etc/passwd", "/", "", "cart", "Cart", "a/b", `a\b`, "-rf", "\x1b[2J", "購物車", strings.Repeat("x", 999)} {
		states = append(states, &savepoint.State{Operator: op, Name: name, Kind: savepoint.KindValue})
	}
	var seen []string
	for _, name := range fileNames(states) {
		lower := strings.ToLower(name)
		if strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || strings.IndexAny(name, "._-") == 0 || len(name) > 200 || slices.Contains(seen, lower) {
			t.Errorf("got %q", name)
		}
		seen = append(seen, lower)
	}
}

func TestAnExportThatWasCutShortIsNamed(t *testing.T) {
	sp, dir := open(t, demoCase, nil), t.TempDir()
	must.Get(0, errors.Join(os.WriteFile(dir+"/orders.cart.csv", nil, 0o600), os.Mkdir(dir+"/"+storage.PartialName(), 0o700)))(t)
	if _, err := Save(t.Context(), sp, savepoint.Query{}, Output{Location: dir, Format: FormatCSV}, Options{}); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}

// refusingStore fails to create any file, as a full disk does.
type refusingStore struct{ storage.Local }

func (refusingStore) Create(_ context.Context, location string) (storage.Writer, error) {
	return nil, &os.PathError{Op: "write", Path: location, Err: errFull}
}

func TestAnErrorNamesTheFileInItsFinalPlace(t *testing.T) {
	sp, dir := open(t, demoCase, &savepoint.Options{Store: refusingStore{}}), filepath.ToSlash(t.TempDir())+"/out"
	_, err := Save(t.Context(), sp, savepoint.Query{State: "cart"}, Output{Location: dir, Format: FormatCSV}, Options{})
	if !errors.Is(err, errFull) || !strings.Contains(err.Error(), dir+"/orders.cart.csv") {
		t.Errorf("got %v", err)
	}
}
