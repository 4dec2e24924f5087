package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/fixtures/verdicts"
	"github.com/stateinspect/stateinspect/redistribute"
)

func verdictOf(t *testing.T, args ...string) string {
	t.Helper()
	run := stateinspect(t, append([]string{"check", "--json"}, args...)...)
	if run.status == exitCannotRun {
		t.Fatal(run.stderr)
	}
	verdict := decodeJSON[redistribute.Check](t, run).Verdict
	if deployable := verdict == redistribute.Restores || verdict == redistribute.Maps; deployable != (run.status == exitClean) {
		t.Errorf("%s has exit status %d", verdict, run.status)
	}
	return string(verdict)
}

// Each input must reach Flink's outcome where it can show it, and otherwise must not contradict it.
func TestCheckAgreesWithFlink(t *testing.T) {
	for _, c := range verdicts.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			dir := verdicts.Unpack(t, c.Name)
			args := []string{filepath.Join(dir, "old")}
			for _, hash := range c.UIDHashes {
				args = append(args, "--uid-hash", hash)
			}
			if c.NewBackend != c.OldBackend {
				args = append(args, "--backend", c.NewBackend)
			}
			for input, file := range verdicts.Inputs {
				if _, err := os.Stat(filepath.Join(dir, file)); err != nil {
					continue
				}
				allowed := []string{c.Outcome}
				if c.Outcome == "restores" && input != "new" {
					allowed = []string{"maps"}
				}
				if !slices.Contains(c.DecidableFrom, input) {
					allowed = append(allowed, "maps", "unknown")
				}
				if got := verdictOf(t, append(args, "--against", filepath.Join(dir, file))...); !slices.Contains(allowed, got) {
					t.Errorf("%s gives %s, want %s. %s %s%s", input, got, allowed, c.Change, c.Error, c.Lost)
				}
			}
		})
	}
}

// With a savepoint of the new job and every flag, only what no input can show is left open.
func TestCheckIsExactWhenToldEverything(t *testing.T) {
	beyondReach := map[string]string{
		"kryo-unchanged": "maps", "kryo-field-added": "maps", // Kryo stores no fields.
		// A savepoint does not show chains.
		"unlike-max-parallelisms-chained": "unknown", "added-to-chain-tag": "unknown", "added-to-chain-label": "unknown",
	}
	for _, c := range verdicts.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			dir := verdicts.Unpack(t, c.Name)
			args := []string{filepath.Join(dir, "old"), "--against", filepath.Join(dir, "new"), "--flink", c.NewFlink, "--backend", c.NewBackend,
				"--max-parallelism", fmt.Sprint(cmp.Or(c.MaxParallelism, redistribute.UnsetMaxParallelism))}
			for _, hash := range c.UIDHashes {
				args = append(args, "--uid-hash", hash)
			}
			if got, want := verdictOf(t, args...), cmp.Or(beyondReach[c.Name], c.Outcome); got != want {
				t.Errorf("got %s, want %s. %s %s%s", got, want, c.Change, c.Error, c.Lost)
			}
		})
	}
}

func TestCheckPointsAtTheCauseAndTheFix(t *testing.T) {
	const count = "4bfbc7b8eb82a28684db009b52dadf84"
	for name, texts := range map[string][]string{
		"uid-renamed":               {"--rename-uid " + count + "=count-by-user", "same states"},
		"state-renamed":             {"--rename-state " + count + "/count=total"},
		"pojo-class-renamed":        {"--rename-class 'com.example.Models$Visit=com.example.Models$PageVisit'"},
		"pojo-nested-field-retyped": {"value[].stock.units: Integer became Long"},
		"pojo-nested-field-removed": {"value.cart.coupon"},
		"avro-nested-field-retyped": {"value.lines[].id: Avro cannot read string as int"},
		"sql-row-varchar-longer":    {"value.f0: VARCHAR(10) became VARCHAR(20)"},
		"enum-constant-removed":     {"lost MEDIUM"},
		"sql-top-n-reversed":        {"f0 DESC NULLS LAST became f0 ASC NULLS FIRST"},
		"key-retyped":               {"key: String became Long"},
		"ttl-on-1.20.1-hashmap":     {"--add-ttl " + count + "/count"},
		"max-parallelism-changed":   {"--max-parallelism " + count + "=256"},
	} {
		dir := verdicts.Unpack(t, name)
		stateinspect(t, "check", filepath.Join(dir, "old"), "--against", filepath.Join(dir, "new")).want(t, exitFaults, texts...)
	}
}

func TestTheSuggestedMigrationMakesItRestore(t *testing.T) {
	for _, name := range []string{
		"uid-renamed", "stateful-removed", "state-renamed", "value-to-list", "int-to-long", "key-retyped", "pojo-class-renamed",
		"ttl-on-1.20.1-hashmap", "ttl-off-1.20.1", "max-parallelism-changed", "split-to-union", "uid-on-unkeyed",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := verdicts.Unpack(t, name)
			against, migrated := []string{"--against", filepath.Join(dir, "new")}, filepath.Join(dir, "migrated")
			check := decodeJSON[redistribute.Check](t, stateinspect(t, append([]string{"check", "--json", filepath.Join(dir, "old")}, against...)...))
			_, edit, found := strings.Cut(check.Findings[0].Remedy, "--output NEW_DIR ")
			if !found {
				t.Fatalf("no command in %q", check.Findings[0].Remedy)
			}
			flags := strings.Fields(strings.ReplaceAll(edit, "'", ""))
			stateinspect(t, append([]string{"migrate", filepath.Join(dir, "old"), "--output", migrated}, flags...)...).want(t, exitClean)
			if got := verdictOf(t, append(against, migrated)...); got != "restores" {
				t.Errorf("after %s the verdict is %s", edit, got)
			}
		})
	}
}

func TestCheckAsksForTheReleaseWhereFlink21Differs(t *testing.T) {
	for _, name := range []string{"ttl-on-2.1.1-hashmap", "ttl-on-one-key-group-hashmap", "ttl-on-2.2.0-hashmap"} {
		dir := verdicts.Unpack(t, name)
		stateinspect(t, "check", filepath.Join(dir, "old"), "--against", filepath.Join(dir, "new")).
			want(t, exitFaults, "Verdict: unknown", "Flink 2.1 with the heap backend", "--flink")
	}
	dir := verdicts.Unpack(t, "ttl-on-one-key-group-rocksdb")
	stateinspect(t, "check", filepath.Join(dir, "old"), "--against", filepath.Join(dir, "new"), "--backend", "hashmap").want(t, exitFaults, "Verdict: unknown")
}

// Flink's default max parallelism is 256 from parallelism 86 on, and a new operator brings it into its chain.
func TestCheckSeesAnAddedOperatorAfterScalingUp(t *testing.T) {
	dir := verdicts.Unpack(t, "unchanged")
	uids := filepath.Join(dir, "more-uids.txt")
	if err := os.WriteFile(uids, []byte("orders-source\nparse\ncount-per-user\ntag\nbatcher\nout\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for parallelism, want := range map[string]string{"85": "maps", "86": "unknown"} {
		if got := verdictOf(t, filepath.Join(dir, "old"), "--against", uids, "--max-parallelism", "-1", "--parallelism", parallelism); got != want {
			t.Errorf("at parallelism %s: got %s, want %s", parallelism, got, want)
		}
	}
}

func TestCheckPageShowsTheRealOutput(t *testing.T) {
	page, err := os.ReadFile("../../docs/check.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	stateinspect(t, "demo", "shop").want(t, exitClean)
	if err := os.WriteFile("uids.txt", []byte("source\norders-v2\nrevenue\nfraud-rules\nshipping\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if shown := stateinspect(t, "check", "shop", "--against", "uids.txt").want(t, exitFaults).stdout; !strings.Contains(string(page), shown) {
		t.Errorf("docs/check.md lacks:\n%s", shown)
	}
}

func TestCheckAgainstUIDs(t *testing.T) {
	dir := verdicts.Unpack(t, "unchanged")
	against := func(list string, flags ...string) outcome {
		file := filepath.Join(t.TempDir(), "uids.txt")
		if err := os.WriteFile(file, []byte(list), 0o600); err != nil {
			t.Fatal(err)
		}
		return stateinspect(t, append([]string{"check", filepath.Join(dir, "old"), "--against", file}, flags...)...)
	}
	const whole = "orders-source\ncount-per-user\nbatcher\n"
	against(whole).want(t, exitClean, "Verdict: maps", "Give --parallelism")
	against(whole, "--parallelism", "129").want(t, exitFaults, "parallelism-above-max")
	against(whole, "--max-parallelism", "256").want(t, exitFaults, "max-parallelism-changed")
	against(whole, "--flink", "1.15.4").want(t, exitFaults, "metadata-too-new")
	against(whole, "--flink", "1.17.2").want(t, exitFaults, "only from 1.18 on")
	against(whole, "--backend", "ForSt").want(t, exitFaults, "backend-cannot-restore")
	against(whole, "--flink", "latest").want(t, exitCannotRun, "not a Flink release")
	against(whole, "--uid-hash", "batcher").want(t, exitCannotRun, "32 hex digits")
	against("orders-source\ncount_per_user\nbatcher\n").want(t, exitFaults, `its uid was "count-per-user"`) // Flink 1.20 stored only the hash.
	against("orders-source,count-per-user,batcher").want(t, exitCannotRun, "one uid a line")
	stateinspect(t, "check", filepath.Join(dir, "old"), "--against", filepath.Join(dir, "absent")).want(t, exitCannotRun, "Give a uid list")
	stateinspect(t, "check", filepath.Join(dir, "old"), "--against", filepath.Join(dir, "new", "_metadata")).want(t, exitClean, "Verdict: restores")
}

func TestCheckAgainstARunningJob(t *testing.T) {
	dir := verdicts.Unpack(t, "uid-renamed")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(dir, "rest-plan.json"))
	}))
	defer server.Close()
	stateinspect(t, "check", filepath.Join(dir, "old"), "--against", server.URL+"/jobs/0123456789abcdef0123456789abcdef").
		want(t, exitFaults, "operator-orphaned", "the same name")
}

func TestNamesLabelTheHashesOfFlink1(t *testing.T) {
	dir := verdicts.Unpack(t, "unchanged")
	stateinspect(t, "info", filepath.Join(dir, "old"), "--names", filepath.Join(dir, "uids.txt")).want(t, exitClean, "count-per-user")
	stateinspect(t, "stats", filepath.Join(dir, "old"), "--names", filepath.Join(dir, "rest-plan.json"), "--operator", "Count").want(t, exitClean, "Count/count")
	stateinspect(t, "info", filepath.Join(dir, "old"), "--names", filepath.Join(dir, "plan.json")).want(t, exitClean, "names no operator")

	dir = verdicts.Unpack(t, "no-uids-side-sink")
	stateinspect(t, "info", filepath.Join(dir, "old"), "--names", filepath.Join(dir, "plan.json")).want(t, exitClean, "Batch")
}
