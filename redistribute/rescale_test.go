package redistribute_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

const demoCase = "2.3.0-demo-hashmap-canonical"

func load(t testing.TB, c flinktest.Case) (*savepoint.Savepoint, *redistribute.Distribution) {
	t.Helper()
	sp := must.Get(savepoint.Open(t.Context(), c.Snapshot(), nil))(t)
	return sp, must.Get(redistribute.Load(t.Context(), sp))(t)
}

func operator(t *testing.T, plan *redistribute.Rescale, uid string) redistribute.OperatorRescale {
	t.Helper()
	at := slices.IndexFunc(plan.Operators, func(op redistribute.OperatorRescale) bool { return op.ID == savepoint.IDOf(uid) })
	if at < 0 {
		t.Fatalf("the plan has no operator %s", uid)
	}
	return plan.Operators[at]
}

func codes(findings []report.Finding) []string {
	var all []string
	for _, finding := range findings {
		all = append(all, fmt.Sprint(finding.Severity, " ", finding.Code))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestRowsAreThoseThatFlinkRestored(t *testing.T) {
	compared := 0
	for _, c := range flinktest.Cases(t) {
		for parallelism, want := range c.Restored(t) {
			compared++
			t.Run(fmt.Sprint(c.Name, "/", parallelism), func(t *testing.T) {
				_, distribution := load(t, c)
				var got bytes.Buffer
				if findings := must.Get(distribution.WriteRows(t.Context(), &got, parallelism))(t); report.HasErrors(findings) {
					t.Error(findings)
				}
				rules := flinktest.Rules{Operators: c.CompleteOperators, Restored: true}
				// A heap backend does not describe POJO subclasses, so there only their places can be compared.
				undescribed := func(p flinktest.Place) bool { return p.State == "pojo-subclass" }
				rules.Keep = func(p flinktest.Place) bool { return !undescribed(p) }
				diff := flinktest.Diff(want, got.Bytes(), rules)
				rules.Keep, rules.Ignore = undescribed, []string{"value"}
				diff += flinktest.Diff(want, got.Bytes(), rules)
				// Without the values, the indexes are the same in whichever order Flink read the old subtasks.
				diff += flinktest.Diff(want, got.Bytes(), flinktest.Rules{Operators: c.CompleteOperators, Ignore: []string{"value"}})
				if diff != "" {
					t.Error(diff)
				}
			})
		}
	}
	if compared == 0 {
		t.Fatal("no case has restored rows")
	}
}

// The report is computed from offsets alone, and so must agree with the rows, which are read.
func TestReportAgreesWithRows(t *testing.T) {
	_, distribution := load(t, flinktest.Load(t, demoCase))
	for _, parallelism := range []int{1, 2, 3, 7, 128} {
		plan := must.Get(distribution.Rescale(parallelism))(t)
		var rows bytes.Buffer
		must.Get(distribution.WriteRows(t.Context(), &rows, parallelism))(t)
		hasOrders, parcels := map[int]bool{}, slices.Repeat([][]string{{}}, parallelism)
		for line := range bytes.Lines(rows.Bytes()) {
			var row struct {
				State   string
				Subtask int
				Value   any
			}
			if err := json.Unmarshal(line, &row); err != nil {
				t.Fatal(err)
			}
			hasOrders[row.Subtask] = hasOrders[row.Subtask] || row.State == "cart"
			if row.State == "parcels" {
				parcels[row.Subtask] = append(parcels[row.Subtask], row.Value.(string))
				slices.Sort(parcels[row.Subtask])
			}
		}
		for _, subtask := range operator(t, plan, "orders").Subtasks {
			if (subtask.Bytes > 0) != hasOrders[subtask.Index] {
				t.Errorf("at %d, subtask %d has %d bytes, and rows: %t", parallelism, subtask.Index, subtask.Bytes, hasOrders[subtask.Index])
			}
		}
		after := operator(t, plan, "shipping").Lists[0].After
		for _, elements := range after {
			slices.Sort(elements)
		}
		if diff := cmp.Diff(parcels, after); diff != "" {
			t.Errorf("parcels at %d (-rows +report):\n%s", parallelism, diff)
		}
	}
}

func TestKeyedAndSplitBytesAreConserved(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		sp, distribution := load(t, c)
		conserved := map[savepoint.OperatorID]int64{}
		for _, parallelism := range []int{0, 1, 3} {
			for _, op := range must.Get(distribution.Rescale(parallelism))(t).Operators {
				var sum int64
				for _, subtask := range op.Subtasks {
					sum += subtask.KeyedBytes + subtask.SplitBytes
				}
				if first, seen := conserved[op.ID]; seen && first != sum && len(op.Subtasks) > 0 {
					t.Errorf("%s: %s has %d bytes at %d, and %d as stored", c.Name, op.Label(), sum, parallelism, first)
				} else if !seen {
					conserved[op.ID] = sum
				}
				if stored := must.Get(sp.Operator(op.ID.String()))(t).Bytes; sum > stored && !op.Estimated {
					t.Errorf("%s: %s places %d bytes of %d", c.Name, op.Label(), sum, stored)
				}
			}
		}
	}
}

func TestRocksDBIsEstimatedAndDownloadedWhole(t *testing.T) {
	sp, distribution := load(t, flinktest.Load(t, "2.3.0-zoo-rocksdb-incremental"))
	stored := must.Get(sp.Operator("primitives"))(t)
	// Each old database is fetched by every subtask that owns some of its key groups.
	for parallelism, copies := range map[int]int64{1: 1, stored.Parallelism: 1, 4 * stored.Parallelism: 4} {
		op := operator(t, must.Get(distribution.Rescale(parallelism))(t), "primitives")
		var downloads int64
		for _, subtask := range op.Subtasks {
			downloads += subtask.DownloadBytes
		}
		if !op.Estimated || downloads != copies*stored.Bytes {
			t.Errorf("at %d: estimated %t, and %d bytes downloaded of %d", parallelism, op.Estimated, downloads, stored.Bytes)
		}
	}
}

func TestParallelismAboveMaxIsABlocker(t *testing.T) {
	_, distribution := load(t, flinktest.Load(t, demoCase))
	if findings := must.Get(distribution.Rescale(128))(t).Findings; report.HasErrors(findings) {
		t.Errorf("128 of 128 is refused: %v", findings)
	}
	plan := must.Get(distribution.Rescale(129))(t)
	if diff := cmp.Diff([]string{"error parallelism-above-max"}, codes(plan.Findings)); diff != "" {
		t.Error(diff)
	}
	if subtasks := operator(t, plan, "orders").Subtasks; len(subtasks) > 0 {
		t.Errorf("a refused restore has %d subtasks", len(subtasks))
	}
}

func TestRehashFollowsTheRealKeys(t *testing.T) {
	_, distribution := load(t, flinktest.Load(t, demoCase))
	stored := operator(t, must.Get(distribution.Rescale(0))(t), "orders").Bytes
	for _, maxParallelism := range []int{720, 4, keygroup.UpperBound} { // All but the first come from the cache.
		plan := must.Get(must.Get(distribution.Rehash(t.Context(), maxParallelism))(t).Rescale(3))(t)
		guest := must.Get(redistribute.Locate("string", []string{"guest"}, 3, maxParallelism))(t).Keys[0]
		orders := operator(t, plan, "orders")
		if orders.Heaviest.KeyGroup != guest.KeyGroup || orders.Bytes != stored || !orders.Estimated {
			t.Errorf("at %d: %+v of %d bytes; guest is in %d, and %d are stored", maxParallelism, orders.Heaviest, orders.Bytes, guest.KeyGroup, stored)
		}
		if diff := cmp.Diff([]string{"error max-parallelism-changed"}, codes(plan.Findings)); diff != "" {
			t.Error(diff)
		}
	}
}

// Flink wrote this job with 256 key groups too, so rehashed rows must fall where its own did.
func TestRehashedRowsLieWhereFlinkPutsThem(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		if c.Job != "zoo" || c.Format != "canonical" || c.MaxParallelism != 256 {
			continue
		}
		_, distribution := load(t, c)
		rehashed := must.Get(distribution.Rehash(t.Context(), 128))(t)
		var rows bytes.Buffer
		findings := must.Get(rehashed.WriteRows(t.Context(), &rows, 0))(t)
		if !slices.Contains(codes(findings), "error key-hash-unknown") || bytes.Contains(rows.Bytes(), []byte(c.OperatorID(t, "pojo-keys"))) {
			t.Errorf("POJO keys were guessed at: %v", codes(findings))
		}
		// The group among 128 is that among 256, modulo 128.
		var want []byte
		for line := range bytes.Lines(c.Rows(t)) {
			var row struct {
				KeyGroup int `json:"key_group"`
			}
			if err := json.Unmarshal(line, &row); err != nil {
				t.Fatal(err)
			}
			const field = `"key_group":%d,`
			want = append(want, bytes.Replace(line, fmt.Appendf(nil, field, row.KeyGroup), fmt.Appendf(nil, field, row.KeyGroup%128), 1)...)
		}
		rules := flinktest.Rules{Operators: []string{c.OperatorID(t, "primitives"), c.OperatorID(t, "tuple-keys")}, Ignore: []string{"subtask"}}
		if diff := flinktest.Diff(want, rows.Bytes(), rules); diff != "" {
			t.Error(diff)
		}
		return
	}
	t.Fatal("no canonical zoo case has 256 key groups")
}

func TestSuggestionsAreRankedByTheSkewOfThePlan(t *testing.T) {
	sp, _ := load(t, flinktest.Load(t, demoCase))
	distribution := must.Get(redistribute.Load(t.Context(), sp, must.Get(sp.Operator("revenue"))(t)))(t)
	suggestions := must.Get(distribution.Suggest(10))(t)
	if suggestions.From != 5 || suggestions.To != 40 || len(suggestions.Ranked) != 36 {
		t.Fatalf("%d suggestions from %d to %d", len(suggestions.Ranked), suggestions.From, suggestions.To)
	}
	for i, s := range suggestions.Ranked {
		planned := must.Get(distribution.Rescale(s.Parallelism))(t).Operators[0].Skew
		if math.Abs(planned-s.Skew) > 1e-9 || i > 0 && s.Skew < suggestions.Ranked[i-1].Skew {
			t.Errorf("rank %d: %+v, where the plan has skew %v", i, s, planned)
		}
	}
}

func BenchmarkRescale(b *testing.B) {
	_, distribution := load(b, flinktest.Load(b, demoCase))
	for b.Loop() {
		must.Get(distribution.Rescale(100))(b)
	}
}
