package rocks

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func TestUnsupportedFeaturesAreNamed(t *testing.T) {
	for name, feature := range map[string]string{
		"blob-files":   "blob files",
		"format-6":     "format_version 6",
		"xxhash":       "checksum type 3",
		"first-key":    "index type 3",
		"dictionary":   "compression dictionary",
		"reversed":     "ReverseBytewiseComparator",
		"max-operator": "MaxOperator",
	} {
		_, err := readDatabase(t.Context(), loadSample(t, "rocksdb-8.10", name).files())
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), feature) {
			t.Errorf("%s: got %v, want a refusal of %s", name, err, feature)
		}
	}
	files := append(loadSample(t, "rocksdb-8.10", "mixed").files(), File{Name: "000900.log", Blob: storage.InMemory("log", []byte{1})})
	if _, err := Open(t.Context(), files); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a write-ahead log: got %v", err)
	}
}

func TestMissingOrShortFilesAreReported(t *testing.T) {
	s := loadSample(t, "rocksdb-6.20", "mixed")
	for name, content := range maps.Clone(s.contents) {
		if len(content) == 0 || name == "CURRENT" {
			continue
		}
		delete(s.contents, name)
		if _, err := Open(t.Context(), s.files()); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("without %s: got %v", name, err)
		}
		s.contents[name] = content[:len(content)-1]
		var corrupt *CorruptError
		if _, err := Open(t.Context(), s.files()); !errors.As(err, &corrupt) || corrupt.Name != name {
			t.Errorf("with %s cut short: got %v", name, err)
		}
		s.contents[name] = content
	}
}

// A flipped bit either gives an error, from both a scan and Check, or changes no entry.
func TestFlippedBitsNeverGiveWrongEntries(t *testing.T) {
	for _, engine := range []string{"rocksdb-6.20", "forst-0.1.8"} {
		s := loadSample(t, engine, "mixed")
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.contents)), func(name string) bool { return len(s.contents[name]) == 0 })
		random := rand.New(rand.NewPCG(1, 2))
		for range 100 {
			name := names[random.IntN(len(names))]
			at, bit := random.IntN(len(s.contents[name])), byte(1)<<random.IntN(8)
			s.contents[name][at] ^= bit
			got, scanErr := readDatabase(t.Context(), s.files())
			if scanErr == nil && !maps.EqualFunc(got, s.expected, slices.Equal) {
				t.Errorf("%s, %s, byte %d: wrong entries and no error", engine, name, at)
			}
			if db, err := Open(t.Context(), s.files()); err == nil && scanErr != nil && len(db.Check(t.Context())) != 1 {
				t.Errorf("%s, %s, byte %d: Check does not find %v", engine, name, at, scanErr)
			}
			s.contents[name][at] ^= bit
		}
	}
}

func TestCheckReadsFiltersAndListsEveryFile(t *testing.T) {
	s := loadSample(t, "rocksdb-8.10", "mixed")
	damaged := 0
	for _, file := range slices.Concat(s.db(t).Family("two-level").runs...) {
		table, err := file.load(t.Context())
		must.Succeed(t, err)
		for name, filterIndex := range table.metaBlocks {
			if strings.HasPrefix(name, "partitionedfilter.") {
				s.contents[file.Name][filterIndex.offset-blockTrailerSize-1]++ // The last partition lies just ahead.
				damaged++
			}
		}
	}
	if faults := s.db(t).Check(t.Context()); damaged < 2 || len(faults) != damaged {
		t.Errorf("%d files are damaged, and Check gives %v", damaged, faults)
	}
}
