package inspect_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/fixtures"
	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func ExampleDiff() {
	ctx := context.Background()
	sp, err := savepoint.Open(ctx, ".", &savepoint.Options{Store: storage.FS(fixtures.Demo)})
	if err != nil {
		log.Fatal(err)
	}
	difference, err := inspect.Diff(ctx, sp, sp, inspect.DiffOptions{Operator: "orders", State: "cart"})
	if err != nil {
		log.Fatal(err)
	}
	cart := difference.States[0]
	fmt.Println(cart.Name(), cart.Status, cart.OldRows, cart.NewRows)
	// Output: orders/cart same 240 240
}

// A tiny budget sends even these snapshots through the window and the disk.
var diffBudgets = []int64{savepoint.DefaultMemory, 64 << 10}

func diff(t *testing.T, old, now *savepoint.Savepoint, memory int64) (*inspect.Difference, []*inspect.RowDiff) {
	t.Helper()
	var rows []*inspect.RowDiff
	old = open(t, old.MetadataFile, &savepoint.Options{Memory: memory})
	return must.Get(inspect.Diff(t.Context(), old, now, inspect.DiffOptions{Rows: func(row *inspect.RowDiff) error {
		rows = append(rows, row)
		return nil
	}}))(t), rows
}

// Flink ran these jobs with one seed, in every release, layout, parallelism and max parallelism.
func TestTheSameKeyedStateShowsNoDifference(t *testing.T) {
	for job, name := range map[string]string{"churn": rocksCase, "zoo": zooCase, "windows": "2.3.0-windows-hashmap-canonical"} {
		base := flinktest.Load(t, name)
		for i, c := range flinktest.Cases(t) {
			if c.Job != job || c.Keys != base.Keys || c.Seed != base.Seed || c.Rounds != base.Rounds {
				continue
			}
			difference, _ := diff(t, open(t, base.Snapshot(), nil), open(t, c.Snapshot(), nil), diffBudgets[i%2])
			var compared int64
			for _, state := range difference.States {
				// Kryo's own bytes differ between Flink 1.x and 2.x, and some cases leave operators out.
				if !state.Kind.Keyed() && state.Kind != savepoint.KindBroadcast || state.Label == "kryo" && c.Flink < "2" || state.Status == inspect.Removed {
					continue
				}
				if compared += state.NewRows; state.Added+state.Removed+state.Changed > 0 || len(state.TypeChanges) > 0 {
					t.Errorf("%s: %+v", c.Name, *state)
				}
			}
			if compared == 0 {
				t.Errorf("%s: no row was compared", c.Name)
			}
		}
	}
}

func TestAnotherBackendAndMaxParallelismIsNoDifference(t *testing.T) {
	difference, rows := diff(t, openCase(t, "2.3.0-zoo-hashmap-canonical-snappy"), openCase(t, zooCase), savepoint.DefaultMemory)
	if difference.Different || len(rows) > 0 {
		t.Error(difference.Report())
	}
}

// keyedRows maps each keyed row, without its value and its subtask, to its value.
func keyedRows(t *testing.T, sp *savepoint.Savepoint) map[string]string {
	t.Helper()
	rows := map[string]string{}
	for row, err := range sp.Rows(t.Context(), savepoint.Query{States: func(s *savepoint.State) bool { return s.Kind.Keyed() }}) {
		must.Succeed(t, err)
		id, v := placeOf(t, must.Get(row.MarshalJSON())(t), "value")
		rows[id] = v
	}
	return rows
}

func placeOf(t *testing.T, text []byte, field string) (place, content string) {
	t.Helper()
	var f map[string]json.RawMessage
	must.Succeed(t, json.Unmarshal(text, &f))
	return fmt.Sprintf("%s %s %s %s %s %s %s", f["operator"], f["state"], f["key"], f["namespace"], f["map_key"], f["index"], f["timestamp"]), string(f[field])
}

func TestDiffFindsWhatComparingEveryRowDoes(t *testing.T) {
	old, random := openCase(t, demoCase), rand.New(rand.NewPCG(1, 2))
	before := keyedRows(t, old)
	for range 4 {
		// Some products are renamed in values and in map keys, and some customers in values and in keys.
		now := changedCase(t, demoCase, func(data []byte) []byte {
			for from, to := range map[string]string{"\x05lamp": "\x05lump", "emil-1": "emix-1", "\x04EUR": "\x04CHF"} {
				if random.IntN(4) > 0 {
					data = bytes.ReplaceAll(data, []byte(from), []byte(to))
				}
			}
			return data
		})
		var want []string
		after := keyedRows(t, now)
		for id, v := range before {
			if other, ok := after[id]; !ok {
				want = append(want, "removed "+id+v)
			} else if other != v {
				want = append(want, "changed "+id+v+other)
			}
		}
		for id, v := range after {
			if _, ok := before[id]; !ok {
				want = append(want, "added "+id+v)
			}
		}
		slices.Sort(want)
		for _, memory := range append(diffBudgets, 8<<10) {
			difference, rows := diff(t, old, now, memory)
			var got []string
			for _, row := range rows {
				text := row.AppendJSON(nil)
				if marshalled := must.Get(json.Marshal(row))(t); !bytes.Equal(text, marshalled) {
					t.Fatalf("AppendJSON gives %s, and marshalling %s", text, marshalled)
				}
				id, v := placeOf(t, text, "old")
				got = append(got, string(row.Change)+" "+id+v+string(row.New))
			}
			slices.Sort(got)
			if mismatch := cmp.Diff(want, got); mismatch != "" || len(want) == 0 {
				t.Fatalf("in %d bytes, of %d rows: %.3000s", memory, len(want), mismatch)
			}
			var counted int64
			for _, state := range difference.States {
				if counted += state.Added + state.Removed + state.Changed; state.NewRows-state.OldRows != state.Added-state.Removed {
					t.Errorf("the counts do not add up: %+v", *state)
				}
			}
			if counted != int64(len(want)) || !difference.Different {
				t.Errorf("counted %d rows of %d", counted, len(want))
			}
		}
	}
}

func replacing(from, to string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(from), []byte(to)) }
}

func TestDiffNamesTheFieldAndTheKeyThatGrew(t *testing.T) {
	old := openCase(t, demoCase)
	_, rows := diff(t, old, changedCase(t, demoCase, replacing("\x04EUR", "\x04CHF")), savepoint.DefaultMemory)
	want := []inspect.FieldDiff{{Path: "value.currency", Old: []byte(`"EUR"`), New: []byte(`"CHF"`)}}
	if mismatch := cmp.Diff(want, rows[0].Fields); mismatch != "" {
		t.Error(mismatch)
	}

	largest := must.Get(inspect.CollectStats(t.Context(), old, savepoint.Query{}, inspect.StatsOptions{}))(t).States[0].LargestKeys[0]
	for _, memory := range diffBudgets {
		difference, _ := diff(t, old, changedCase(t, demoCase, replacing("guest", "ghost")), memory)
		if key := difference.Grown[0]; string(key.Key) != `"ghost"` || key.State != "history" || key.Bytes != largest.Bytes {
			t.Errorf("%s grew most, by %d bytes; want %d", key.Key, key.Bytes, largest.Bytes)
		}
	}
}

func TestTheSameBytesUnderAnotherTypeDiffer(t *testing.T) {
	difference, rows := diff(t, openCase(t, demoCase), changedCase(t, demoCase, replacing("CHECKOUT", "CHECKING")), savepoint.DefaultMemory)
	i := slices.IndexFunc(difference.States, func(s *inspect.StateDiff) bool { return s.State == "cart" })
	cart := difference.States[i]
	if !strings.Contains(strings.Join(cart.TypeChanges, ""), "value.stage: constants") || cart.Changed == 0 || cart.Changed == cart.NewRows {
		t.Fatalf("%+v", *cart)
	}
	if field := rows[0].Fields[0]; field.Path != "value.stage" || string(field.New) != `"CHECKING"` {
		t.Errorf("%s", field)
	}
}

func TestElementsThatOnlyMovedAreNoDifference(t *testing.T) {
	old := openCase(t, demoCase)
	moved := editedCase(t, demoCase, func(s *metadata.Snapshot) {
		subtasks := storedOperator(s, "shipping").Subtasks
		subtasks[0].Index, subtasks[1].Index = subtasks[1].Index, subtasks[0].Index
		rules := storedOperator(s, "fraud-rules")
		third := *rules.Subtasks[0]
		third.Index, third.ManagedKeyed = 2, nil
		rules.Parallelism, rules.Subtasks = 3, append(rules.Subtasks, &third)
	})
	if difference, _ := diff(t, old, moved, savepoint.DefaultMemory); difference.Different {
		t.Error(difference.Report())
	}

	doubled := editedCase(t, demoCase, func(s *metadata.Snapshot) {
		subtasks := storedOperator(s, "shipping").Subtasks
		subtasks[1].ManagedOperator = subtasks[0].ManagedOperator
	})
	_, rows := diff(t, old, doubled, savepoint.DefaultMemory)
	var got []string
	for _, row := range rows {
		if row.State == "parcels" {
			got = append(got, string(row.Change)+string(row.Old)+string(row.New))
		}
	}
	slices.Sort(got)
	if mismatch := cmp.Diff([]string{`added"A"`, `added"B"`, `added"C"`, `removed"D"`, `removed"E"`}, got); mismatch != "" {
		t.Error(mismatch)
	}
}

func TestWhatOneSideCannotDecodeIsNoChangeOfRows(t *testing.T) {
	const name = "2.3.0-churn-hashmap-native-snappy"
	for serializer, hides := range map[string]bool{"$IntSerializerSnapshot": true, "$LongSerializerSnapshot": false} {
		unknown := changedCase(t, name, replacing(serializer, strings.ToUpper(serializer)))
		for _, memory := range diffBudgets {
			difference, removed := diff(t, openCase(t, name), unknown, memory)
			_, added := diff(t, unknown, openCase(t, name), memory)
			if len(removed)+len(added) > 0 || (len(withCode(difference.Findings, "rows-unreachable")) > 0) != hides {
				t.Error(difference.Report())
			}
		}
	}
}

func TestAnOperatorThatWentIsADifference(t *testing.T) {
	for uid, different := range map[string]bool{"orders": true, "parse": false} {
		now := editedCase(t, demoCase, func(s *metadata.Snapshot) {
			gone := storedOperator(s, uid)
			s.Operators = slices.DeleteFunc(s.Operators, func(op *metadata.Operator) bool { return op == gone })
		})
		difference, _ := diff(t, openCase(t, demoCase), now, savepoint.DefaultMemory)
		i := slices.IndexFunc(difference.Operators, func(op inspect.OperatorDiff) bool { return op.Label == uid })
		if difference.Different != different || difference.Operators[i].Status != inspect.Removed {
			t.Errorf("without %s:\n%s", uid, difference.Report())
		}
	}
}
