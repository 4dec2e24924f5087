package rocks

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func TestScanMatchesRocksDB(t *testing.T) {
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			s := loadSample(t, engine, "mixed")
			var inMemory []File
			for name, content := range s.contents {
				inMemory = append(inMemory, File{Name: name, Blob: storage.InMemory(name, content)})
			}
			for _, files := range [][]File{s.files(), inMemory} {
				got, err := readDatabase(t.Context(), files)
				must.Succeed(t, err)
				if len(got) < 6 {
					t.Errorf("read only %d families", len(got))
				}
				if diff := cmp.Diff(s.expected, got); diff != "" {
					t.Error(diff)
				}
			}
			if faults := s.db(t).Check(t.Context()); faults != nil {
				t.Error(faults)
			}
		})
	}
}

func TestConcurrentRangesMatchRocksDB(t *testing.T) {
	samples := []*sample{loadSample(t, "rocksdb-8.10", "many-files")}
	for _, engine := range engines {
		samples = append(samples, loadSample(t, engine, "mixed"))
	}
	for _, s := range samples {
		db := s.db(t)
		var scans sync.WaitGroup
		for name, all := range s.expected {
			for seed := range uint64(2) {
				scans.Go(func() { checkRandomRanges(t, db.Family(name), all, rand.New(rand.NewPCG(seed, 1))) })
			}
		}
		scans.Wait()
		if s.open != 0 {
			t.Errorf("%d streams were left open", s.open)
		}
	}
}

func checkRandomRanges(t *testing.T, family *Family, all []pair, random *rand.Rand) {
	near := func(i int) string {
		key := all[min(i, len(all)-1)].Key
		return []string{key, key + "\x00", key[:len(key)-1], key[:1]}[random.IntN(4)]
	}
	for range 30 {
		i := random.IntN(len(all))
		lo, hi := near(i), near(i+random.IntN(40))
		want := slices.DeleteFunc(slices.Clone(all), func(p pair) bool { return p.Key < lo || p.Key >= hi })
		got, err := scanAll(t.Context(), family, []byte(lo), []byte(hi))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s [%q, %q): %v\n%s", family.Name, lo, hi, err, cmp.Diff(want, got))
			return
		}
	}
}

func TestManyOverlappingFilesAreNotHeldOpen(t *testing.T) {
	s := loadSample(t, "rocksdb-8.10", "many-files")
	got, err := readDatabase(t.Context(), s.files())
	must.Succeed(t, err)
	if diff := cmp.Diff(s.expected, got); diff != "" {
		t.Error(diff)
	}
	if s.mostOpen > concurrentReads {
		t.Errorf("%d files were open at once", s.mostOpen)
	}
}

// largeFileStart is a key past those of the small files of the sample many-files.
var largeFileStart = []byte{20}

func TestRequests(t *testing.T) {
	s := loadSample(t, "rocksdb-8.10", "many-files")
	family := s.db(t).Family("state")

	s.requests = 0
	_, err := scanAll(t.Context(), family, largeFileStart, nil)
	must.Succeed(t, err)
	if s.requests != 2 {
		t.Errorf("a scan of one file made %d requests, want one for its tail and one for its data", s.requests)
	}

	s.requests, s.requested = 0, 0
	want := s.expected["state"][1000]
	got, err := scanAll(t.Context(), family, []byte(want.Key), []byte(want.Key+"\x00"))
	must.Succeed(t, err)
	if !slices.Equal(got, []pair{want}) || s.requests != 1 || s.requested > 1024 {
		t.Errorf("a lookup gave %q with %d requests for %d bytes", got, s.requests, s.requested)
	}
}

func TestSmallWindowsGiveTheSameBlocks(t *testing.T) {
	s := loadSample(t, "rocksdb-8.10", "many-files")
	file := overlapping(s.db(t).Family("state").runs[0], keyRange{lo: largeFileStart})[0]
	table, err := file.load(t.Context())
	must.Succeed(t, err)
	for _, reader := range []*blockReader{{windowSize: 1}, {windowSize: 1000}, {windowSize: 1000, reopens: true}} {
		reader.start(table.blockSource, table.index.blocks)
		for i, h := range table.index.blocks {
			if i%7 > 4 {
				continue
			}
			got, err := reader.fetch(t.Context(), h)
			must.Succeed(t, err)
			if !slices.Equal(got, s.contents[file.Name][h.offset:h.end()]) {
				t.Fatalf("window of %d: block %d differs", reader.windowSize, i)
			}
		}
		reader.close()
	}
}

func TestNoAllocationPerEntry(t *testing.T) {
	it := loadSample(t, "rocksdb-8.10", "many-files").db(t).Family("state").Scan(t.Context(), nil, nil)
	defer it.Close()
	allocations := testing.AllocsPerRun(1, func() {
		for range 1200 {
			if !it.Next() {
				t.Fatal("too few entries: ", it.Err())
			}
		}
	})
	if allocations > 5 {
		t.Errorf("%v allocations for 1200 entries", allocations)
	}
}

func TestDeadBytes(t *testing.T) {
	family := loadSample(t, "rocksdb-8.10", "many-files").db(t).Family("state")
	deadIn := func(lo, hi []byte) int64 {
		it := family.Scan(t.Context(), lo, hi)
		defer it.Close()
		for it.Next() {
		}
		must.Succeed(t, it.Err())
		return it.DeadBytes()
	}
	if dead := deadIn(largeFileStart, nil); dead != 0 {
		t.Errorf("keys that are stored once have %d dead bytes", dead)
	}
	// Each of the 100 files has a version of this key.
	key := "\x00key0003" + strings.Repeat("-", 200)
	if dead := deadIn([]byte(key), []byte(key+"\x00")); dead < 99*int64(len(key)) {
		t.Errorf("99 overwritten versions have %d dead bytes", dead)
	}
}

func TestCancelledScanFails(t *testing.T) {
	family := loadSample(t, "rocksdb-8.10", "many-files").db(t).Family("state")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := scanAll(ctx, family, nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestEstimateSizes(t *testing.T) {
	s := loadSample(t, "rocksdb-8.10", "many-files")
	family := s.db(t).Family("state")
	var boundaries [][]byte
	for group := range byte(128) {
		boundaries = append(boundaries, []byte{group})
	}
	sizes, err := family.EstimateSizes(t.Context(), boundaries)
	must.Succeed(t, err)
	var total, stored int64
	for _, size := range sizes {
		total += size
	}
	for name, content := range s.contents {
		if strings.HasSuffix(name, ".sst") {
			stored += int64(len(content))
		}
	}
	if total != stored || family.StoredBytes() != stored {
		t.Errorf("the estimates add up to %d and StoredBytes is %d, but the files have %d", total, family.StoredBytes(), stored)
	}
	// Groups 20 to 123 each hold 25 values of 24 random bytes, and the others of these nothing.
	for group := 20; group < 124; group++ {
		if size := sizes[group+1]; size < 25*24 || size > 3*25*24 {
			t.Errorf("group %d is estimated at %d bytes", group, size)
		}
	}
	if empty := sizes[0] + sizes[125] + sizes[128]; empty != 0 {
		t.Errorf("empty parts are estimated at %d bytes", empty)
	}
}
