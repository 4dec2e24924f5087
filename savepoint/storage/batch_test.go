package storage_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/storage/storagetest"
)

func TestABatchKeepsOnlyWhatIsCommitted(t *testing.T) {
	const files = 100
	dir, source := filepath.Join(t.TempDir(), "new", "dir"), filepath.Join(t.TempDir(), "source")
	data := storagetest.Noise(files)
	storagetest.Put(t, storage.Local{}, source, data)
	batch := storage.NewBatch(storage.Mux{}, dir)
	copyOf := func(size int64, name string) error {
		return storage.Copy(t.Context(), storage.Blob{Store: storage.Mux{}, Location: source, Size: size}, batch, storage.Join(dir, name))
	}
	for i := range int64(files) {
		if err := copyOf(i, fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
	if _, short := errors.AsType[*storage.TruncatedError](copyOf(files+1, "short")); !short {
		t.Error("a copy beyond the end of its source did not say so")
	}
	if file, err := batch.Create(t.Context(), storage.Join(dir, "7")); file != nil || !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second file of one name: %v, %v", file, err)
	}
	if err := batch.Sync(); err != nil {
		t.Fatal(err)
	}
	for i := range files {
		storagetest.Expect(t, batch, storage.Join(dir, fmt.Sprint(i)), data[:i])
	}
	if entries, err := os.ReadDir(dir); len(entries) != files {
		t.Errorf("%d files are there (%v)", len(entries), err)
	}
}
