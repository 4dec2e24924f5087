package inspect_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/fixtures"
	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func ExampleVerify() {
	ctx := context.Background()
	sp, err := savepoint.Open(ctx, ".", &savepoint.Options{Store: storage.FS(fixtures.Demo)})
	if err != nil {
		log.Fatal(err)
	}
	verification, err := inspect.Verify(ctx, sp, savepoint.Query{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("damaged:", report.HasErrors(verification.Findings))
	// Output: damaged: false
}

func verify(t *testing.T, sp *savepoint.Savepoint) []report.Finding {
	t.Helper()
	return must.Get(inspect.Verify(t.Context(), sp, savepoint.Query{}))(t).Findings
}

func TestWhatFlinkWroteIsWholeInShardsToo(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		sp := open(t, c.Snapshot(), nil)
		whole, merged := must.Get(inspect.Verify(t.Context(), sp, savepoint.Query{}))(t), new(inspect.Verification)
		for _, finding := range whole.Findings {
			if finding.Code != "rows-unreachable" && finding.Code != "compressed-offsets" {
				t.Errorf("%s: %s", c.Name, finding)
			}
		}
		for i := range 3 {
			merged.Merge(must.Get(inspect.Verify(t.Context(), sp, savepoint.Query{Shard: savepoint.Shard{Index: i, Count: 3}}))(t))
		}
		if merged.Rows != whole.Rows || merged.Files != whole.Files || !slices.Equal(merged.NotChecked, whole.NotChecked) || whole.Rows == 0 {
			t.Errorf("%s: the shards give %+v, and the whole %+v", c.Name, merged, whole)
		}
	}
}

// neededPaths leaves out _metadata.
func neededPaths(t *testing.T, sp *savepoint.Savepoint) (paths []string) {
	t.Helper()
	for _, file := range must.Get(inspect.ListFiles(t.Context(), sp))(t).Files[1:] {
		paths = append(paths, file.Path)
	}
	return paths
}

func TestVerifyListsEveryFaultyFile(t *testing.T) {
	sp := open(t, copyCase(t, zooCase, t.TempDir()), nil)
	paths := neededPaths(t, sp)
	must.Succeed(t, os.Remove(paths[0]))
	must.Succeed(t, os.Remove(paths[1]))
	changeFile(t, paths[2], func(data []byte) []byte { return data[:len(data)-9] })
	changeFile(t, paths[3], func(data []byte) []byte { return append(data, 0) })
	findings := verify(t, sp)
	for code, damaged := range map[string][]string{"file-missing": paths[:2], "file-size": paths[2:4]} {
		found := withCode(findings, code)
		for _, path := range damaged {
			if len(found) != 2 || !strings.Contains(fmt.Sprint(found), path) {
				t.Errorf("%s should name %s once: %v", code, path, found)
			}
		}
	}
}

func TestVerifyNoticesAnyFileCutShort(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		if c.Job != "churn" || len(open(t, c.Snapshot(), nil).Files()) == 0 {
			continue
		}
		dir := t.TempDir()
		must.Succeed(t, os.CopyFS(dir, os.DirFS(c.Snapshot())))
		for _, path := range neededPaths(t, open(t, dir, nil)) {
			var whole []byte
			changeFile(t, path, func(data []byte) []byte { whole = data; return data[:len(data)/8] })
			if !report.HasErrors(verify(t, open(t, dir, nil))) {
				t.Errorf("%s: an eighth of %s passes", c.Name, path)
			}
			must.Succeed(t, os.WriteFile(path, whole, 0o600))
		}
	}
}

func TestVerifyChecksEveryTableFile(t *testing.T) {
	sp := open(t, copyCase(t, "1.18.1-churn-rocksdb-incremental", t.TempDir()), nil)
	paths := slices.DeleteFunc(neededPaths(t, sp), func(path string) bool {
		const tableMagic = "\xf7\xcf\xf4\x85\xb7\x41\xe2\x88"
		return !bytes.HasSuffix(must.Get(os.ReadFile(path))(t), []byte(tableMagic))
	})
	for _, path := range paths {
		changeFile(t, path, func(data []byte) []byte { data[20] ^= 1; return data })
	}
	found := fmt.Sprint(withCode(verify(t, sp), "checksum"))
	for _, path := range paths {
		if !strings.Contains(found, path) {
			t.Errorf("no finding names %s: %s", path, found)
		}
	}
	if len(paths) < 2 {
		t.Errorf("the case has only %d table files", len(paths))
	}
}

func TestVerifyFindsAKeyInTheWrongGroup(t *testing.T) {
	found := withCode(verify(t, changedCase(t, demoCase, replacing("guest", "ghost"))), "key-misfiled")
	if len(found) < 2 || found[0].Key != `"ghost"` || found[0].Label != "orders" {
		t.Error(found)
	}
}

func TestVerifyDecodesValuesAndFoldsRepeats(t *testing.T) {
	// A cart's currency is followed by its items and then its stage, whose ordinal gets out of range.
	sp := changedCase(t, demoCase, func(data []byte) []byte {
		for rest := data; bytes.Contains(rest, []byte("\x04EUR")); {
			_, rest, _ = bytes.Cut(rest, []byte("\x04EUR"))
			rest[9] = 99
		}
		return data
	})
	findings := verify(t, sp)
	if len(findings) != 1 || findings[0].Code != "row-undecodable" || findings[0].State != "cart" || !strings.Contains(findings[0].Problem, "more faults like it") {
		t.Error(findings)
	}
}

func TestFlippedBytesNeverStopVerify(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		sp := open(t, copyCase(t, zooCase, t.TempDir()), nil)
		for _, path := range neededPaths(t, sp) {
			changeFile(t, path, func(data []byte) []byte { data[random.IntN(len(data))] ^= 0xff; return data })
		}
		if findings := verify(t, sp); !report.HasErrors(findings) {
			t.Errorf("a flipped byte in every file gives %v", findings)
		}
	}
}

func TestVerifyFindsKeyGroupsOfAnotherSubtask(t *testing.T) {
	sp := editedCase(t, demoCase, func(s *metadata.Snapshot) { storedOperator(s, "orders").Parallelism = 3 })
	if findings := verify(t, sp); len(withCode(findings, "key-groups-misassigned")) != 1 {
		t.Error(findings)
	}
}

func TestVerifyHoldsOperatorStateToItsHeader(t *testing.T) {
	for want, change := range map[string]func(*metadata.StateOffsets){
		"as operator-union state, and the header as broadcast": func(s *metadata.StateOffsets) { s.Mode = metadata.ModeUnion },
		"has 0 offsets for the broadcast state":                func(s *metadata.StateOffsets) { s.Offsets = nil },
		"has 2 offsets for the broadcast state":                func(s *metadata.StateOffsets) { s.Offsets = slices.Repeat(s.Offsets, 2) },
	} {
		sp := editedCase(t, demoCase, func(s *metadata.Snapshot) {
			states := storedOperator(s, "fraud-rules").Subtasks[0].ManagedOperator.States
			change(&states[slices.IndexFunc(states, func(s metadata.StateOffsets) bool { return s.Mode == metadata.ModeBroadcast })])
		})
		if findings := verify(t, sp); !report.HasErrors(findings) || !strings.Contains(fmt.Sprint(findings), want) {
			t.Errorf("want %q, got %v", want, findings)
		}
	}
}
