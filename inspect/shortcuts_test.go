package inspect_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// These set the shortcuts of diff and verify against reading and decoding one row at a time.

type plainPlace struct {
	state, key, mapKey string
	index              int
}

type plainRow struct {
	value            string
	size, lastAccess int64
}

func plainRows(t *testing.T, sp *savepoint.Savepoint) map[plainPlace]plainRow {
	t.Helper()
	rows := map[plainPlace]plainRow{}
	for row, err := range sp.Rows(t.Context(), savepoint.Query{}) {
		if err != nil {
			t.Fatal(err)
		}
		lastAccess, _ := row.LastAccess()
		place := plainPlace{row.State.Name, string(row.Bytes(savepoint.PartKey)), string(row.Bytes(savepoint.PartMapKey)), row.Index}
		rows[place] = plainRow{string(row.Bytes(savepoint.PartValue)), row.Size(), lastAccess}
	}
	return rows
}

// plainDiff also returns the most that a key grew by.
func plainDiff(before, after map[plainPlace]plainRow) (counts map[string]inspect.RowCounts, mostGrown int64) {
	counts, growth := map[string]inspect.RowCounts{}, map[[2]string]int64{}
	for place, old := range before {
		c, key := counts[place.state], [2]string{place.state, place.key}
		switch now, kept := after[place]; {
		case !kept:
			c.Removed++
			growth[key] -= old.size
		case now.value != old.value:
			c.Changed++
			growth[key] += now.size - old.size
		case now.lastAccess != old.lastAccess:
			c.Touched++
		}
		c.OldRows, c.OldBytes = c.OldRows+1, c.OldBytes+old.size
		counts[place.state] = c
	}
	for place, now := range after {
		c := counts[place.state]
		if _, kept := before[place]; !kept {
			c.Added++
			growth[[2]string{place.state, place.key}] += now.size
		}
		c.NewRows, c.NewBytes = c.NewRows+1, c.NewBytes+now.size
		counts[place.state] = c
	}
	return counts, slices.Max(slices.Collect(maps.Values(growth)))
}

func TestDiffOfRunsCountsWhatPairingRowsDoes(t *testing.T) {
	for seed := range uint64(5) {
		random, heap, ttl := rand.New(rand.NewPCG(seed, 9)), seed%2 == 1, seed%4 >= 2
		keys := randomKeys(random)
		old := newBuilder(t, heap, ttl).build(t, keys, nil)
		now := newBuilder(t, heap != (seed == 4), ttl).build(t, laterKeys(random, keys), nil)
		want, mostGrown := plainDiff(plainRows(t, old), plainRows(t, now))
		for _, memory := range []int64{savepoint.DefaultMemory, 4 << 20 >> (seed % 3 * 2)} {
			difference, rows := diff(t, old, now, memory)
			got, differing := map[string]inspect.RowCounts{}, int64(0)
			for _, state := range difference.States {
				if differing += state.Added + state.Removed + state.Changed; state.OldRows+state.NewRows > 0 {
					got[state.State] = state.RowCounts
				}
			}
			if mismatch := cmp.Diff(want, got); mismatch != "" || difference.Grown[0].Bytes != mostGrown || int64(len(rows)) != differing {
				t.Fatalf("seed %d in %d bytes: %d of %d rows, grown by %d of %d\n%s", seed, memory, len(rows), differing, difference.Grown[0].Bytes, mostGrown, mismatch)
			}
		}
	}
}

func TestDiffShowsALargeValueThatChanged(t *testing.T) {
	b := newBuilder(t, false, true)
	withText := func(last string, lastAccess int64) *savepoint.Savepoint {
		return b.build(t, []builtKey{{name: "k", entries: []builtRow{{1, fmt.Sprintf("%900000s%900000s", "", last), lastAccess}}}}, nil)
	}
	difference, rows := diff(t, withText("a", 1), withText("a", 2), savepoint.DefaultMemory)
	if i := slices.IndexFunc(difference.States, func(s *inspect.StateDiff) bool { return s.Touched == 1 }); i < 0 || len(rows) > 0 {
		t.Errorf("a later access gives %d rows and\n%s", len(rows), difference.Report())
	}
	_, rows = diff(t, withText("a", 1), withText("b", 1), savepoint.DefaultMemory)
	if len(rows) != 1 || string(rows[0].Old) != fmt.Sprintf(`"%900000s%900000s"`, "", "a") || string(rows[0].New[1799999:]) != ` b"` {
		t.Errorf("%.100v", rows)
	}
}

func TestALargeValueThatIsCutShortIsDamage(t *testing.T) {
	for _, size := range []int{600 << 10, 2 << 20} {
		b, keys := newBuilder(t, false, false), []builtKey{{name: "k", entries: []builtRow{{text: strings.Repeat("x", size)}}}}
		whole, cut := b.build(t, keys, nil), b.build(t, keys, nil)
		changeFile(t, neededPaths(t, cut)[0], func(data []byte) []byte { return data[:size/2] })
		if findings := verify(t, cut); len(withCode(findings, "data-damaged")) != 1 || len(withCode(findings, "row-undecodable")) > 0 {
			t.Error(findings)
		}
		for _, sides := range [][2]*savepoint.Savepoint{{whole, cut}, {cut, whole}} {
			_, err := inspect.Diff(t.Context(), sides[0], sides[1], inspect.DiffOptions{})
			if _, truncated := errors.AsType[*storage.TruncatedError](err); !truncated {
				t.Errorf("diff gives %v", err)
			}
		}
	}
}

func TestAStateThatGrewNeedsNoDisk(t *testing.T) {
	b, keys := newBuilder(t, false, false), randomKeys(rand.New(rand.NewPCG(12, 13)))
	old, now := b.build(t, []builtKey{{name: "long", list: []builtRow{{}}}}, nil), b.build(t, keys, nil)
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, filepath.Join(old.MetadataFile, "no directory"))
	}
	if _, rows := diff(t, old, now, 1<<20); len(rows) < 20_000 {
		t.Errorf("only %d rows differ", len(rows))
	}
}

// damageSeen counts rows, and lists where a scan fails or a row does not decode.
type damageSeen struct {
	Rows   int64
	Faults []string
}

func (d *damageSeen) note(kind string, err error) {
	if failure, ok := errors.AsType[*savepoint.ReadError](err); ok {
		d.Faults = slices.Compact(append(d.Faults, kind+" "+failure.Where()))
	}
}

func checkBothWays(t *testing.T, sp *savepoint.Savepoint) (damaged bool) {
	t.Helper()
	var plain, fast damageSeen
	for _, split := range must.Get(sp.Splits(t.Context(), savepoint.Query{}))(t) {
		for row, err := range split.Rows(t.Context()) {
			if plain.note("scan", err); err == nil {
				plain.Rows++
				for part := savepoint.PartKey; part <= savepoint.PartValue; part++ {
					_, err := row.Decode(part)
					plain.note("row", err)
				}
			}
		}
		var checker savepoint.RowChecker
		for row, err := range checker.Rows(t.Context(), split) {
			if fast.note("scan", err); err == nil {
				fast.Rows += row.Count()
				_, err := checker.Check(row)
				fast.note("row", err)
			}
		}
	}
	if mismatch := cmp.Diff(plain, fast); mismatch != "" {
		t.Fatalf("%s: %s", sp.MetadataFile, mismatch)
	}
	return len(plain.Faults) > 0
}

func TestVerifySeesWhatDecodingEveryRowDoes(t *testing.T) {
	random, damaged := rand.New(rand.NewPCG(10, 11)), 0
	damage := func(data []byte) {
		at := random.IntN(len(data))
		data[at] = [...]byte{data[at] ^ 1, data[at] ^ 0x80, 0, 2, 0xff}[random.IntN(5)]
	}
	for kind := range 4 {
		b, keys := newBuilder(t, kind%2 == 1, kind >= 2), randomKeys(random)
		small := slices.DeleteFunc(slices.Clone(keys), func(key builtKey) bool { return key.name == "large" || key.name == "long" })
		for i := range 30 {
			if checkBothWays(t, b.build(t, [][]builtKey{keys, small, small}[i%3], damage)) {
				damaged++
			}
		}
	}
	for _, c := range flinktest.Cases(t) {
		if len(open(t, c.Snapshot(), nil).Files()) == 0 || c.Metadata != "" && c.Metadata != "." {
			continue
		}
		sp := open(t, copyCase(t, c.Name, t.TempDir()), nil)
		for range 3 {
			for _, path := range neededPaths(t, sp) {
				changeFile(t, path, func(data []byte) []byte { damage(data[len(data)/2:]); return data })
			}
			if checkBothWays(t, open(t, sp.MetadataFile, nil)) {
				damaged++
			}
		}
	}
	if damaged < 25 {
		t.Errorf("only %d snapshots were damaged", damaged)
	}
}
