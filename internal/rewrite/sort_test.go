package rewrite_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	internal "github.com/stateinspect/stateinspect/internal/rewrite"
	"github.com/stateinspect/stateinspect/savepoint"
)

func timersOf(key string, timestamps ...int) (rows string) {
	for _, timestamp := range timestamps {
		rows += fmt.Sprintf(`{"operator":"orders","state":"_timer_state/event_user-timers","key":%q,"timestamp":%d}`+"\n", key, timestamp)
	}
	return rows
}

// Only the key groups in which a row changes its place are sorted, so each kind of change must be noticed.
func TestEveryChangeOfPlaceIsSorted(t *testing.T) {
	var rows strings.Builder
	for _, n := range []int{1, 2, 3} {
		fmt.Fprintf(&rows, `{"operator":"orders","state":"quantities","key":"new","map_key":"%d","value":1,"last_access":1}`+"\n", n)
	}
	sp := rewrite(t, fixture(t, demo), importing(rows.String()+timersOf("new", 1, 2, 3)))
	firstAndLast := func(state, key string, revision savepoint.Revision) savepoint.Edit {
		return savepoint.TransformRows(savepoint.Query{State: state, Keys: []string{key}}, func() func(*savepoint.Row) (savepoint.Revision, error) {
			seen := 0
			return func(*savepoint.Row) (savepoint.Revision, error) {
				if seen++; seen == 2 { // It keeps the other two apart.
					return savepoint.Revision{}, nil
				}
				return revision, nil
			}
		})
	}
	expectRefusal(t, sp, "and one map key", firstAndLast("quantities", "new", savepoint.Revision{MapKey: parsed(t, `"same"`)}))
	expectRefusal(t, sp, "and one timestamp", firstAndLast("_timer_state/event_user-timers", "new", savepoint.Revision{Timestamp: new(int64(7))}))
	expectRefusal(t, sp, "and one timestamp", importing(timersOf("new", 2)))
	expectRefusal(t, sp, "two rows have the key", firstAndLast("cart", "gus-274", savepoint.Revision{Key: parsed(t, `"emil-128"`)}))

	history, _ := dump(t, sp, savepoint.Query{State: "history", Keys: []string{"emil-128"}})
	expectRefusal(t, sp, "and one index", importing(slices.Collect(strings.Lines(string(history)))[1]))

	list := savepoint.Query{State: "history", Keys: []string{"emil-128"}}
	want := valuesOf(t, sp, list)
	slices.Reverse(want)
	reversed := rewrite(t, sp, savepoint.TransformRows(list, func() func(*savepoint.Row) (savepoint.Revision, error) {
		return func(row *savepoint.Row) (savepoint.Revision, error) {
			return savepoint.Revision{Index: new(int64(100 - row.Index))}, nil
		}
	}))
	if got := valuesOf(t, reversed, list); len(got) < 2 || !slices.Equal(got, want) {
		t.Errorf("the reversed list is %v", got)
	}
}

func TestAnImportLeavesTheOtherRowsAlone(t *testing.T) {
	for _, name := range []string{demo, zoo, "2.3.0-zoo-rocksdb-incremental"} {
		row, added := timersOf("new", 1), savepoint.Query{Operator: "orders", Keys: []string{"new"}}
		if name != demo {
			row, added.Operator = `{"operator":"primitives","state":"list","key":"new","value":4}`, "primitives"
		}
		sp := fixture(t, name)
		got := rewrite(t, rewrite(t, sp, importing(row), savepoint.Parallelism("", 1)), savepoint.DeleteRows(added))
		expectRows(t, rowsOf(t, sp), rowsOf(t, got), flinktest.Rules{Keep: keyed, Ignore: []string{"subtask"}})
	}
}

func TestAnImportInManyUnitsKeepsItsOrder(t *testing.T) {
	internal.UseSmallImportShares(t)
	var rows strings.Builder
	var want []string
	for i := range 500 {
		want = append(want, fmt.Sprint(i*i))
		fmt.Fprintf(&rows, `{"operator":"primitives","state":"list","key":"new","value":%d}`+"\n", i*i)
	}
	list := savepoint.Query{Operator: "primitives", State: "list", Keys: []string{"new"}}
	if got := valuesOf(t, rewrite(t, fixture(t, zoo), importing(rows.String())), list); !slices.Equal(got, want) {
		t.Errorf("the list is %v", got)
	}

	run := newRun(t, zoo, 3, importing(rows.String()))
	_, err := run.all(t.Context())
	must.Succeed(t, err)
	run.expectWhole(t)
}

// A line that starts like an earlier one is parsed only later.
func TestEveryImportedLineIsChecked(t *testing.T) {
	const head = `{"operator":"primitives","state":"list",`
	for rest, reason := range map[string]string{
		`"key":"new","value":}`:                "not valid JSON: expected a value at column 61",
		`"key":"new","value":1} x`:             "not valid JSON: expected the end",
		`"kind":"map","key":"new","value":1}`:  `the row is of kind "map"`,
		`"key":"new","index":"one","value":1}`: "field index: expected a 64-bit integer",
	} {
		err := refusal(t, fixture(t, zoo), importing(head+`"key":"new","value":1}`+"\n\n"+head+rest))
		if !strings.Contains(err.Error(), "rows.jsonl, line 3: ") || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s gives: %v", rest, err)
		}
	}
	const sameStart = `{"operator":"orders","key":"new",`
	sp := rewrite(t, fixture(t, demo), importing(sameStart+`"state":"_timer_state/event_user-timers","timestamp":1}`+"\n"+
		sameStart+`"state":"quantities","map_key":"a","value":1,"last_access":1}`))
	if got := valuesOf(t, sp, savepoint.Query{State: "quantities", Keys: []string{"new"}}); !slices.Equal(got, []string{"1"}) {
		t.Errorf("the map holds %v", got)
	}
}
