package main

import (
	"flag"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/internal/wire"
)

var (
	faultsPerCase = flag.Int("faults", 1, "how many times TestDamagedFixtures damages each fixture")
	faultSeed     = flag.Uint64("fault-seed", 1, "the seed of TestDamagedFixtures")
)

// everyVerb returns a command line for each way to read the snapshot in dir.
func everyVerb(dir, whole, output string) [][]string {
	return [][]string{
		{"dump", dir}, {"verify", dir}, {"info", dir}, {"stats", dir}, {"lint", dir}, {"files", dir},
		{"dump", dir, "--key", "0"},
		{"rescale", dir, "--parallelism", "3"},
		{"check", dir, "--against", whole},
		{"diff", whole, dir},
		{"migrate", dir, "--output", output + "/copy"},
		{"migrate", dir, "--output", output + "/canonical", "--canonical", "--parallelism", "3"},
	}
}

// damage returns a changed copy of data, and what was done to it.
func damage(random *rand.Rand, data []byte, at int) (changed []byte, how string, truncated bool) {
	changed = slices.Clone(data)
	switch random.IntN(4) {
	case 0:
		return changed[:at], fmt.Sprintf("cut at %d", at), true
	case 1:
		copy(changed[at:], "\x7f\xff\xff\xf0")
		return changed, fmt.Sprintf("a huge length at %d", at), false
	}
	bit := byte(1) << random.IntN(8)
	changed[at] ^= bit
	return changed, fmt.Sprintf("bit %#x flipped at %d", bit, at), false
}

// structureOf returns where a _metadata has its counts, codes and offsets. Chance would seldom hit those, among its text and inline state.
func structureOf(t *testing.T, data []byte) (places []int) {
	t.Helper()
	blanked := slices.Clone(data)
	for _, stream := range must.Get(metadata.Parse(wire.NewReader(data)))(t).Streams() {
		if stream.Code == metadata.StreamInline {
			copy(blanked[stream.Offset:], strings.Repeat("x", int(stream.Size)))
		}
	}
	for at, b := range blanked {
		if b < ' ' {
			places = append(places, at)
		}
	}
	return places
}

// runCapped fails the test if a run hangs, allocates far more than a fixture could need, or fails without a word.
func runCapped(t *testing.T, what string, args []string) outcome {
	t.Helper()
	const hang, hugeAllocation = time.Minute, 256 << 20
	watchdog := time.AfterFunc(hang, func() { panic(fmt.Sprintf("%s: %v hangs", what, args)) })
	defer watchdog.Stop()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	o := stateinspect(t, args...)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > hugeAllocation {
		t.Errorf("%s: %v allocates %d MiB", what, args, allocated>>20)
	}
	if o.status == exitCannotRun && o.stderr == "" {
		t.Errorf("%s: %v fails without a message", what, args)
	}
	return o
}

func sortedRows(text string) []string { return slices.Sorted(strings.Lines(text)) }

func TestDamagedFixtures(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "snapshot")
			files := copyFiles(t, c.Snapshot(), dir)
			name := fnv.New64()
			_, _ = name.Write([]byte(c.Name))
			random := rand.New(rand.NewPCG(*faultSeed, name.Sum64()))
			rows := sortedRows(stateinspect(t, "dump", dir).stdout)
			index := files[slices.IndexFunc(files, func(f copiedFile) bool { return filepath.Base(f.path) == metadata.FileName })]
			structure := structureOf(t, index.data)
			for range *faultsPerCase {
				file := files[random.IntN(len(files))]
				at := random.IntN(len(file.data))
				if random.IntN(2) == 0 {
					file, at = index, structure[random.IntN(len(structure))]
				}
				changed, how, truncated := damage(random, file.data, at)
				what := filepath.Base(file.path) + ", " + how
				if t.Log(what); os.WriteFile(file.path, changed, 0o600) != nil {
					t.Fatal("cannot write", file.path)
				}
				var outcomes []outcome
				for _, args := range everyVerb(dir, c.Snapshot(), t.TempDir()) {
					outcomes = append(outcomes, runCapped(t, what, args))
				}
				dump, verify := outcomes[0], outcomes[1]
				if dump.status == exitCannotRun && verify.status == exitClean {
					t.Errorf("%s: verify passes, but %s", what, dump.stderr)
				}
				if truncated && dump.status == exitClean && !slices.Equal(sortedRows(dump.stdout), rows) {
					t.Errorf("%s: dump exits with 0, but has other rows", what)
				}
				if err := os.WriteFile(file.path, file.data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

type copiedFile struct {
	path string
	data []byte
}

// copyFiles copies a directory, and returns the files that are not empty, by size: their names differ each time a fixture is made.
func copyFiles(t *testing.T, from, to string) (files []copiedFile) {
	t.Helper()
	err := os.CopyFS(to, os.DirFS(from))
	if err == nil {
		err = filepath.WalkDir(to, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			if len(data) > 0 {
				files = append(files, copiedFile{path, data})
			}
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(files, func(a, b copiedFile) int { return len(a.data) - len(b.data) })
	return files
}
