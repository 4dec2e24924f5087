//go:build e2e

package migrate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

func shop(t *testing.T, flink, backend string, args ...string) flinktest.Options {
	modules := []string{"--module", filepath.Join(flinktest.Root(t), "fixtures", "flink", "jobs", "sql"), "--module", "jobs"}
	return flinktest.Options{Flink: flink, Backend: backend, Args: append(modules, args...)}
}

// Each release takes a snapshot with one backend, and restores the edited one with both.
func TestEveryEditRestores(t *testing.T) {
	program := build(t)
	for _, source := range []struct{ flink, backend, format, timers string }{
		{flinktest.Flink1, "rocksdb", "incremental", "HEAP"},
		{flinktest.Flink2, "rocksdb", "incremental", "ROCKSDB"},
	} {
		t.Run(source.flink, func(t *testing.T) {
			c := flinktest.Make(t, "shop", source.format, shop(t, source.flink, source.backend, "--keys", "40", "--rounds", "2",
				"--set", "state.backend.rocksdb.timer-service.factory="+source.timers))
			t.Run("names", func(t *testing.T) { checkRenames(t, program, c) })
			t.Run("in place", func(t *testing.T) { checkScriptThatMovesNothing(t, program, c) })

			zoo := flinktest.Load(t, source.flink+"-zoo-"+map[string]string{flinktest.Flink1: "hashmap-native", flinktest.Flink2: "rocksdb-canonical"}[source.flink])
			counter := zoo.Operators[slices.IndexFunc(zoo.Operators, func(op flinktest.Operator) bool { return op.Name == "Anonymous counter" })].ID
			start := time.Now()
			out := program.migrate(t, c.Snapshot(), "--plan", "jobs/evolve.yaml", "--add-operator", zoo.Snapshot()+":"+counter+"=counter")
			want := append(evolved(t, c.Rows(t)), edited(t, zoo.Rows(t), func(row object) bool {
				added := row["operator"] == counter
				row["operator"] = id("counter")
				return added
			})...)
			for _, backend := range []string{"hashmap", "rocksdb"} {
				options := shop(t, source.flink, backend)
				options.Parallelism, options.MaxParallelism = 3, 1000
				got := edited(t, flinktest.Restore(t, "shop-evolved", out, options), func(row object) bool {
					if stamp, ok := row["last_access"].(json.Number); ok {
						millis, _ := stamp.Int64()
						row["last_access"] = millis >= start.UnixMilli() && millis <= time.Now().UnixMilli()
					}
					return true
				})
				expect(t, want, got, placement...)
			}
		})
	}
}

// evolved is what jobs/evolve.yaml should make of Shop's rows. A fresh TTL stamp shows as true.
func evolved(t *testing.T, rows []byte) []byte {
	rows = edited(t, rows, func(row object) bool {
		if row["operator"] != id("orders") {
			return row["operator"] != id("obsolete")
		}
		if row["state"] == "visits" {
			visits, _ := row["value"].(json.Number).Int64()
			row["value"] = visits + 1000
		}
		row["key"] = strings.ReplaceAll(row["key"].(string), "user-", "customer-")
		expired := row["state"] == "seen" && row["map_key"] == json.Number("0")
		return row["key"] != "a" && row["state"] != "junk" && !expired
	})
	imported, err := os.ReadFile("jobs/new-rows.jsonl")
	must.Succeed(t, err)
	rows = append(rows, edited(t, imported, func(row object) bool {
		row["operator"] = id(row["operator"].(string))
		return true
	})...)
	return edited(t, rows, func(row object) bool {
		if row["operator"] == id("orders") {
			row["operator"] = id("carts")
		}
		switch v, _ := row["value"].(object); row["state"] {
		case "visits":
			row["state"] = "count"
		case "clicks", "tags":
			row["last_access"] = true
		case "session", "seen":
			delete(row, "last_access")
		case "cart", "carts", "pending":
			delete(v, "legacy")
			if v["currency"], v["discount"] = "EUR", nil; v["$class"] != nil {
				v["$class"] = "judge.ShopEvolved$GiftCart"
			}
		case "pair":
			v["f0"], v["f1"] = v["f1"], true
		case "rows":
			v["f6"] = nil
		case "totals":
			v["f1"], v["f2"], v["f3"] = v["f2"].(string)+"00", "not yet known", "2024-02-29T12:00:00"
		}
		return true
	})
}

// Such a script spares the sort, and the other states' lists pass whole.
func checkScriptThatMovesNothing(t *testing.T, program command, c flinktest.Case) {
	script := filepath.Join(t.TempDir(), "reset.star")
	must.Succeed(t, os.WriteFile(script, []byte("def transform(row):\n    row.value = -1\n    return row\n"), 0o666))
	want := edited(t, c.Rows(t), func(row object) bool {
		if row["state"] == "visits" {
			row["value"] = -1
		}
		return true
	})
	out := program.migrate(t, c.Snapshot(), "--operator", "orders", "--state", "visits", "--script", script)
	expect(t, want, flinktest.Restore(t, "shop", out, shop(t, c.Flink, "hashmap")))
}

// checkRenames makes the edits that leave keyed state in its format, and restores on the backend that wrote it.
func checkRenames(t *testing.T, program command, c flinktest.Case) {
	dropped := []string{"cart", "junk", "pair", "rows", "totals", "session", "seen"}
	edits := []string{
		"--rename-uid", "orders=carts", "--drop-operator", "obsolete", "--drop-state", "notes/note", "--rename-state", "notes/edits=note",
		"--rename-state", "orders/visits=junk", "--rename-state", "orders/tags=labels", "--rename-state", "outbox/pending=queued",
	}
	for _, state := range dropped {
		edits = append(edits, "--drop-state", "orders/"+state)
	}
	for _, class := range []string{"Cart", "Tier", "Customer"} {
		edits = append(edits, "--rename-class", "judge.Shop$"+class+"=judge.ShopRenamed$"+class)
	}
	names := map[any]string{"edits": "note", "visits": "junk", "tags": "labels", "pending": "queued"}
	want := edited(t, c.Rows(t), func(row object) bool {
		state, _ := row["state"].(string)
		if row["operator"] == id("obsolete") || state == "note" || slices.Contains(dropped, state) {
			return false
		}
		if row["operator"] == id("orders") {
			row["operator"] = id("carts")
		}
		if names[state] != "" {
			row["state"] = names[state]
		}
		return true
	})
	expect(t, want, flinktest.Restore(t, "shop-renamed", program.migrate(t, c.Snapshot(), edits...), shop(t, c.Flink, c.Backend)))
}

func TestRenamesKeepOtherFormats(t *testing.T) {
	program := build(t)
	for _, source := range []struct {
		flink, backend, format string
		args                   []string
	}{
		{flinktest.Flink1, "hashmap", "checkpoint", nil},
		{flinktest.Flink2, "hashmap", "native", []string{"--compress"}},
		{flinktest.Flink2, "forst", "incremental", nil},
	} {
		t.Run(source.flink+"-"+source.backend, func(t *testing.T) {
			args := append(source.args, "--keys", "40", "--rounds", "1")
			checkRenames(t, program, flinktest.Make(t, "shop", source.format, shop(t, source.flink, source.backend, args...)))
		})
	}
}
