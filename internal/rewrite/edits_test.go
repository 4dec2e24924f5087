package rewrite_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func constantHash() func(value.Value) (int32, error) {
	return func(value.Value) (int32, error) { return 7, nil }
}

func TestRefusals(t *testing.T) {
	const javaKeys, kryo = "2.3.0-java-keys-hashmap-canonical", "1.20.1-generic-kryo-hashmap-canonical"
	cart := savepoint.Query{Operator: "orders", State: "cart"}
	field := func(state, path string) savepoint.Field {
		return savepoint.Field{Operator: "types", State: state, Path: path}
	}
	set := func(q savepoint.Query, revise func(v value.Value) savepoint.Revision, json string) savepoint.Edit {
		return revising(q, func() savepoint.Revision { return revise(parsed(t, json)) })
	}
	key := func(v value.Value) savepoint.Revision { return savepoint.Revision{Key: v} }
	val := func(v value.Value) savepoint.Revision { return savepoint.Revision{Value: v} }
	for _, test := range []struct {
		fixture, reason string
		edits           edits
	}{
		{demo, `operator "nobody" is not in the snapshot`, edits{savepoint.DropOperator("nobody")}},
		{demo, `state "carts" is not in the snapshot`, edits{savepoint.DropState("orders", "carts")}},
		{demo, "would both have the ID", edits{savepoint.RenameUID("orders", "revenue")}},
		{demo, "would both be called history", edits{savepoint.RenameState("orders", "cart", "history")}},
		{demo, "is being dropped", edits{savepoint.DropState("orders", "cart"), savepoint.DropOperator("orders")}},
		{demo, "is being dropped", edits{savepoint.AddTTL("orders", "cart", time.Now()), savepoint.DropState("orders", "cart")}},
		{demo, "already has a TTL", edits{savepoint.AddTTL("orders", "quantities", time.Now())}},
		{demo, "it has no TTL", edits{savepoint.StripTTL("orders", "cart", time.Time{})}},
		{demo, "only keyed state has a TTL", edits{savepoint.AddTTL("shipping", "parcels", time.Now())}},
		{demo, "no stored type names the class judge.Car", edits{savepoint.RenameClass("judge.Car", "judge.Auto")}},
		{demo, "not between 1 and 32768", edits{savepoint.MaxParallelism("", 32769)}},
		{demo, "above its max parallelism", edits{savepoint.Parallelism("", 129)}},
		{demo, "both 256 and 512", edits{savepoint.MaxParallelism("", 256), savepoint.MaxParallelism("", 512)}},
		{demo, "no row matches", edits{savepoint.DeleteRows(savepoint.Query{Keys: []string{"nobody"}})}},
		{demo, "changes no row", edits{revising(cart, func() savepoint.Revision { return savepoint.Revision{} })}},
		{demo, `two rows have the key "everyone"`, edits{set(cart, key, `"everyone"`)}},
		{demo, `two rows have the key "emil-128" and one index`, edits{importing(
			`{"operator":"orders","state":"history","key":"emil-128","index":0,"value":{"cents":1,"country":"","customer":"","product":"","quantity":1,"time":null}}`)}},
		{demo, "two rows have that place", edits{importing(`{"operator":"fraud-rules","state":"limits","subtask":0,"map_key":"BR","value":1}`)}},
		{demo, "field key: expected a string", edits{set(cart, key, `7`)}},
		{demo, `orders/quantities, key "emil-128", map key "lamp": field value: expected a 32-bit integer`,
			edits{set(savepoint.Query{State: "quantities", Keys: []string{"emil-128"}}, val, `1e10`)}},
		{demo, "rows.jsonl, line 2: orders/cart: field value.cents: is missing", edits{importing("\n" + `{"operator":"orders","state":"cart","key":"k","value":{}}`)}},
		{demo, "field last_access: is missing", edits{importing(`{"operator":"orders","state":"quantities","key":"k","map_key":"m","value":1}`)}},
		{demo, "field namespace: is missing", edits{importing(`{"operator":"revenue","state":"window-contents","key":"k","value":1}`)}},
		{demo, `has no state "wishes"`, edits{importing(`{"operator":"orders","state":"wishes","key":"k","value":1}`)}},
		{demo, "line 1: not valid JSON", edits{importing("operator,state\n")}},
		{demo, "no row that the snapshot lacks", edits{importing("")}},
		{zoo, "is not wider than Long", edits{savepoint.WidenField(field("pojo", "id"), "int")}},
		{zoo, "already has a field id", edits{savepoint.AddField(field("pojo", "id"), "long", "")}},
		{zoo, "has no field cost", edits{savepoint.DropField(field("pojo", "cost"))}},
		{zoo, "cannot default to null", edits{savepoint.AddField(field("pojo", "rank"), "int", "null")}},
		{zoo, "does not fit the type Long", edits{savepoint.AddField(field("scalars", "f0"), "Long", "")}},
		{zoo, "no POJO, tuple or row", edits{savepoint.DropField(field("enum", "f0"))}},
		{javaKeys, "but Flink stored it in group", edits{savepoint.KeyHash("no-recipe", constantHash), savepoint.MaxParallelism("no-recipe", 64)}},
		{javaKeys, "cannot tell which key group", edits{importing(
			`{"operator":"no-recipe","state":"sum","key":{"active":true,"floor":1,"number":1,"region":"x"},"value":1}`)}},
		{javaKeys, "cannot tell which key group", edits{set(savepoint.Query{Operator: "no-recipe"}, key, `{"active":true,"floor":1,"number":1,"region":"x"}`)}},
		{kryo, "its bytes spell java.util.*", edits{savepoint.RenameClass("java.util.*", "my.util.*")}},
		{"1.20.1-avro-hashmap-canonical", "is named inside the settings", edits{savepoint.RenameClass("judge.*", "moved.*")}},
	} {
		t.Run(test.reason, func(t *testing.T) { expectRefusal(t, fixture(t, test.fixture), test.reason, test.edits...) })
	}
}

func TestCollisionsAreOneKindOfError(t *testing.T) {
	if err := refusal(t, fixture(t, demo), savepoint.RenameUID("orders", "revenue")); !errors.Is(err, savepoint.ErrCollision) {
		t.Error(err)
	}
}

func TestACommitterThatStaysBehindIsPointedOut(t *testing.T) {
	sp := rewrite(t, fixture(t, demo), savepoint.RenameUID("revenue", "Sink Committer: shipping"))
	result, err := sp.Rewrite(t.Context(), t.TempDir(), savepoint.RenameUID("shipping", "parcels"))
	must.Succeed(t, err)
	if len(result.Findings) != 1 || !strings.Contains(result.Findings[0].Remedy, "Sink Committer: shipping=Sink Committer: parcels") {
		t.Errorf("got %v", result.Findings)
	}
}

func TestFewKeysProveNoHash(t *testing.T) {
	sp := rewrite(t, fixture(t, "2.3.0-java-keys-hashmap-canonical"), savepoint.DeleteRows(savepoint.Query{Filter: func() func(*savepoint.Row) (bool, error) {
		return func(row *savepoint.Row) (bool, error) {
			key, err := row.Key()
			return key.Field("number").String() != "42" && key.Field("number").String() != "-1", err
		}
	}}))
	expectRefusal(t, sp, "that could be chance", savepoint.MaxParallelism("lombok", 256))
	expectRefusal(t, sp, "that could be chance", savepoint.MaxParallelism("no-recipe", 256), savepoint.KeyHash("no-recipe", noRecipe))
}

func TestOneMisfiledKeyStopsTheRehash(t *testing.T) {
	expectRefusal(t, patched(t, demo, "emil-128", "emil-821"), `puts the key "emil-821" in group`, savepoint.MaxParallelism("", 256))
}

func TestAnUnknownHashIsNotNeededWhereKeysStay(t *testing.T) {
	sp := fixture(t, "2.3.0-java-keys-hashmap-canonical")
	merged := rewrite(t, sp, savepoint.MaxParallelism("no-recipe", 32))
	hashed := rewrite(t, sp, savepoint.MaxParallelism("no-recipe", 32), savepoint.KeyHash("no-recipe", noRecipe))
	expectRows(t, rowsOf(t, hashed), rowsOf(t, merged), flinktest.Rules{})

	q := savepoint.Query{Operator: "no-recipe"}
	rows, _ := dump(t, rewrite(t, sp, revising(q, func() savepoint.Revision { return savepoint.Revision{Value: parsed(t, "-3")} })), q)
	if n := bytes.Count(rows, []byte(`"value":-3}`)); n != 120 {
		t.Errorf("%d of 120 values have changed", n)
	}
}

func TestErasingAKeyTakesItsTimers(t *testing.T) {
	sp := fixture(t, demo)
	var want []byte
	for line := range bytes.Lines(rowsOf(t, sp)) {
		if !bytes.Contains(line, []byte(`"key":"emil-128"`)) {
			want = append(want, line...)
		}
	}
	expectRows(t, want, rowsOf(t, rewrite(t, sp, savepoint.DeleteRows(savepoint.Query{Keys: []string{"emil-128"}}))), flinktest.Rules{})
}

func valuesOf(t *testing.T, sp *savepoint.Savepoint, q savepoint.Query) (values []string) {
	for row, err := range sp.Rows(t.Context(), q) {
		must.Succeed(t, err)
		v, err := row.Value()
		must.Succeed(t, err)
		values = append(values, v.String())
	}
	return values
}

func TestListsCloseUpAndTakeImportsInOrder(t *testing.T) {
	q := savepoint.Query{Operator: "primitives", State: "list", Keys: []string{"new"}}
	const place = `{"operator":"primitives","state":"list","key":"new",`
	sp := rewrite(t, fixture(t, zoo), importing("\uFEFF"+place+`"value":4}`+"\r\n"+place+`"index":9,"value":3}`+"\r"+place+`"value":44}`+"\n\n"+place+`"index":2,"value":1}`))
	if got := valuesOf(t, sp, q); !slices.Equal(got, []string{"1", "3", "4", "44"}) {
		t.Fatalf("the imported list is %v", got)
	}
	second := q
	second.Filter = func() func(*savepoint.Row) (bool, error) {
		return func(row *savepoint.Row) (bool, error) { return row.Index == 1, nil }
	}
	if got := valuesOf(t, rewrite(t, sp, savepoint.DeleteRows(second)), q); !slices.Equal(got, []string{"1", "4", "44"}) {
		t.Errorf("the list is left as %v", got)
	}
}

func TestOperatorStateEdits(t *testing.T) {
	sp := fixture(t, demo)
	parcels := savepoint.Query{Operator: "shipping", State: "parcels"}
	out := rewrite(t, sp,
		savepoint.EditList("shipping", "parcels", func(subtask int, elements [][]byte) ([][]byte, error) {
			return append(elements[:1], []byte{2, '0' + byte(subtask)}), nil
		}),
		savepoint.EditCoordinator("source", func([]byte) ([]byte, error) { return []byte("new"), nil }),
		savepoint.DeleteRows(savepoint.Query{State: "limits"}),
		importing(`{"operator":"fraud-rules","state":"limits","subtask":1,"map_key":"SE","value":9}`),
		savepoint.CheckpointID(99))
	got := slices.Concat(valuesOf(t, out, parcels), valuesOf(t, out, savepoint.Query{State: "limits"}), valuesOf(t, out, savepoint.Query{
		Raw: true, Handles: func(h *savepoint.Handle) bool { return h.Slot == savepoint.SlotCoordinator },
	}))
	if want := `"A" "0" "D" "1" 9 "bmV3"`; strings.Join(got, " ") != want || out.CheckpointID != 99 {
		t.Errorf("checkpoint %d has %s, want 99 and %s", out.CheckpointID, got, want)
	}
}

func TestStripTTLDropsWhatHadExpired(t *testing.T) {
	q := savepoint.Query{Operator: "primitives", State: "list"}
	stamped := rewrite(t, fixture(t, zoo), savepoint.AddTTL(q.Operator, q.State, time.UnixMilli(1000)))
	for expiry, kept := range map[time.Time]bool{{}: true, time.UnixMilli(999): true, time.UnixMilli(1000): false} {
		if got := valuesOf(t, rewrite(t, stamped, savepoint.StripTTL(q.Operator, q.State, expiry)), q); (len(got) > 0) != kept {
			t.Errorf("an expiry of %v leaves %d elements", expiry, len(got))
		}
	}
}

func TestAChangedValueKeepsItsKryoPart(t *testing.T) {
	sp, q := fixture(t, "1.20.1-generic-kryo-hashmap-canonical"), savepoint.Query{State: "in-tuple"}
	out := rewrite(t, sp, savepoint.TransformRows(q, func() func(*savepoint.Row) (savepoint.Revision, error) {
		return func(row *savepoint.Row) (savepoint.Revision, error) {
			v, err := row.Value()
			return savepoint.Revision{Value: parsed(t, `{"f0":`+v.Field("f0").String()+`,"f1":5}`)}, err
		}
	}))
	want := valuesOf(t, sp, q)
	for i, old := range want {
		want[i] = old[:strings.LastIndex(old, ":")] + ":5}"
	}
	if got := valuesOf(t, out, q); len(got) == 0 || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestADryRunReportsTheSame(t *testing.T) {
	sp, dest := fixture(t, "1.20.1-churn-rocksdb-incremental-rescaled"), filepath.Join(t.TempDir(), "out")
	changes := edits{savepoint.MaxParallelism("", 300), savepoint.DropState("churn", "sum"), savepoint.DeleteRows(savepoint.Query{State: "list"})}
	dry, err := sp.Rewrite(t.Context(), dest, append(changes, savepoint.DryRun())...)
	must.Succeed(t, err)
	written, err := sp.Rewrite(t.Context(), dest, changes...) // It would refuse an output that the dry run had touched.
	must.Succeed(t, err)
	if diff := cmp.Diff(written.Changes, dry.Changes); diff != "" || dry.Bytes != written.Bytes || dry.Files != written.Files {
		t.Errorf("the dry run has %d bytes in %d files, and the real one %d in %d\n%s", dry.Bytes, dry.Files, written.Bytes, written.Files, diff)
	}
	for edit, state := range map[string]string{"drop-state": "sum", "delete-where": "list"} {
		i := slices.IndexFunc(dry.Changes, func(c savepoint.Change) bool { return c.Edit == edit })
		if want := len(valuesOf(t, sp, savepoint.Query{State: state})); i < 0 || *dry.Changes[i].Rows != int64(want) {
			t.Errorf("%s should count %d rows: %+v", edit, want, dry.Changes)
		}
	}
}

func FuzzImport(f *testing.F) {
	sp := fixture(f, zoo)
	seen := map[string]bool{}
	for line := range bytes.Lines(rowsOf(f, sp)) {
		if state, _, _ := strings.Cut(string(line), `"kind"`); !seen[state] {
			seen[state] = true
			f.Add(string(line))
		}
	}
	f.Fuzz(func(t *testing.T, rows string) {
		result, err := sp.Rewrite(t.Context(), filepath.Join(t.TempDir(), "out"), savepoint.DeleteRows(savepoint.Query{}), importing(rows))
		if err == nil {
			rowsOf(t, open(t, result.Output)) // Whatever is accepted must read back.
		}
	})
}
