package filter

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

const demoCase = "2.3.0-demo-hashmap-canonical"

func open(t testing.TB, name string) *savepoint.Savepoint {
	t.Helper()
	sp, err := savepoint.Open(t.Context(), flinktest.Load(t, name).MetadataFile(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return sp
}

func mustCompile(t testing.TB, expr string) *Filter {
	t.Helper()
	f, err := Compile(expr)
	if err != nil {
		t.Fatalf("%s: %v", expr, err)
	}
	return f
}

func rowsOf(t testing.TB, sp *savepoint.Savepoint, q savepoint.Query) (rows []string) {
	t.Helper()
	var losses savepoint.Losses
	for row, err := range sp.Rows(t.Context(), q) {
		var text []byte
		if err == nil {
			text, err = row.AppendJSON(nil)
			rows = append(rows, string(text))
		}
		if losses.Absorb(err) != nil {
			t.Fatal(err)
		}
	}
	slices.Sort(rows)
	return rows
}

// plainTest gives every term of every row to Starlark, with no forecast and no shortcut.
func plainTest(f *Filter) func() func(*savepoint.Row) (bool, error) {
	for _, term := range f.terms {
		term.shortcut = nil
	}
	e := f.newEvaluator()
	return func() func(*savepoint.Row) (bool, error) {
		return func(row *savepoint.Row) (bool, error) {
			e.enter(scope{operator: row.Operator, state: row.State, row: row})
			holds, err := e.holds(f.root)
			if err != nil {
				return false, f.absorb(row, err)
			}
			return holds, nil
		}
	}
}

// randomCondition compares fields with what some of the rows hold.
func randomCondition(random *rand.Rand, rows []string, depth int) string {
	if choice := random.IntN(6); depth > 0 && choice < 5 {
		left, right := randomCondition(random, rows, depth-1), randomCondition(random, rows, depth-1)
		return [...]string{left + " and " + right, "(" + left + " or " + right + ")", "not (" + left + ")"}[choice/2]
	}
	var tape value.Tape
	row, _ := tape.ParseJSON([]byte(rows[random.IntN(len(rows))]))
	path := [...]string{"key", "key", "key", "value", "value", fieldNames[random.IntN(len(fieldNames))], "key_group", "subtask", "state"}[random.IntN(9)]
	v := row.Field(path)
	for v.Kind() == value.Map && v.Len() > 0 && random.IntN(8) > 0 {
		pick := random.IntN(v.Len())
		for key, child := range v.Entries() {
			if pick--; pick == -1 {
				path, v = path+"["+key.String()+"]", child
			}
		}
	}
	literal := v.String()
	if strings.Contains(literal+path, `\ud`) { // Starlark has no literal for a lone surrogate.
		return "True"
	}
	if random.IntN(5) == 0 {
		return fmt.Sprintf(`%s in [%s, 7, "none"]`, path, literal)
	}
	return path + " " + [...]string{"==", "==", "==", "==", "!=", "<", ">="}[random.IntN(7)] + " " + literal
}

func TestPushdownAndShortcutsNeverChangeTheResult(t *testing.T) {
	for _, name := range []string{
		"1.20.1-zoo-hashmap-canonical", "1.20.1-churn-rocksdb-incremental-rescaled", "2.3.0-java-keys-hashmap-canonical",
		"2.3.0-sql-operators-rocksdb-canonical", "1.20.1-sql-types-hashmap-canonical", "1.20.1-windows-hashmap-checkpoint",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sp, random := open(t, name), rand.New(rand.NewPCG(1, uint64(len(name))))
			all, matching := rowsOf(t, sp, savepoint.Query{}), 0
			const trials = 120
			for range trials {
				expr, q := randomCondition(random, all, random.IntN(3)), savepoint.Query{}
				if random.IntN(2) == 0 { // Keys of one type can be pushed down more often.
					q.Operator = all[random.IntN(len(all))][len(`{"operator":"`):][:32]
				}
				got := rowsOf(t, sp, mustCompile(t, expr).Apply(t.Context(), sp, q))
				q.Filter = plainTest(mustCompile(t, expr))
				if want := rowsOf(t, sp, q); !slices.Equal(got, want) {
					t.Fatalf("%.500s in %q: got %d rows, want %d", expr, q.Operator, len(got), len(want))
				}
				matching += min(len(got), 1)
			}
			if matching < trials/4 {
				t.Errorf("only %d expressions matched anything", matching)
			}
		})
	}
}

// Every scalar key must be found by the text that dump prints for it.
func TestEveryKeyIsFound(t *testing.T) {
	for _, name := range []string{"2.3.0-java-keys-hashmap-canonical", "2.3.0-sql-operators-rocksdb-canonical"} {
		sp, pushed := open(t, name), 0
		for i, text := range rowsOf(t, sp, savepoint.Query{}) {
			var tape value.Tape
			row, _ := tape.ParseJSON([]byte(text))
			terms := []string{"operator == " + row.Field("operator").String()}
			for name, field := range row.Field("key").Entries() {
				terms = append(terms, fmt.Sprintf("key[%s] == %s", name, field))
			}
			if len(terms) == 1 {
				terms = append(terms, "key == "+row.Field("key").String())
			}
			if expr := strings.Join(terms, " and "); i%4 == 0 && row.Field("key").Kind() != value.Missing && !strings.Contains(expr, `\ud`) && !strings.Contains(expr, "$opaque") {
				q := mustCompile(t, expr).Apply(t.Context(), sp, savepoint.Query{})
				if pushed += min(len(q.Keys), 1); !slices.Contains(rowsOf(t, sp, q), text) {
					t.Errorf("%s misses %s", expr, text)
				}
			}
		}
		if pushed == 0 {
			t.Errorf("%s: no key was pushed down", name)
		}
	}
}

func TestWhatCannotMatchIsNotRead(t *testing.T) {
	sp := open(t, demoCase)
	for expr, want := range map[string]string{
		`uid == "revenue" and subtask == 1`:                        "revenue/1 64-127",
		`value.cents > 1 and state == "cart"`:                      "orders/0 0-63, orders/1 64-127",
		`key == "guest" and kind == "list"`:                        "orders/0 24-24",
		`state == "cart" and key in ["guest", "emil-128"]`:         "orders/0 0-0, orders/0 24-24",
		`key_group > 99 and key_group < 103 and namespace.end > 0`: "revenue/1 100-102",
		`state == "typo" or False`:                                 "",
	} {
		splits, err := sp.Splits(t.Context(), mustCompile(t, expr).Apply(t.Context(), sp, savepoint.Query{}))
		var got []string
		for _, split := range splits {
			got = append(got, fmt.Sprintf("%s/%d %d-%d", split.Handle.Operator.UID, split.Handle.Subtask, split.KeyGroups.First, split.KeyGroups.Last))
		}
		if err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%s: reads %v (%v), want %s", expr, got, err, want)
		}
	}
}

// The fields that a filter finds are exactly those of the row's JSON.
func TestFieldsAreThoseOfTheJSON(t *testing.T) {
	for _, name := range []string{demoCase, "1.20.1-churn-hashmap-checkpoint-merged", "2.3.0-windows-hashmap-canonical"} {
		sp := open(t, name)
		all := rowsOf(t, sp, savepoint.Query{})
		for _, field := range slices.DeleteFunc(slices.Clone(fieldNames[:]), func(name string) bool { return name == "uid" }) {
			want := slices.DeleteFunc(slices.Clone(all), func(text string) bool {
				row, _ := new(value.Tape).ParseJSON([]byte(text))
				return row.Field(field).Kind() == value.Missing
			})
			if got := rowsOf(t, sp, mustCompile(t, "type("+field+") != 0").Apply(t.Context(), sp, savepoint.Query{})); !slices.Equal(got, want) {
				t.Errorf("%s: %d rows have %s, want %d", name, len(got), field, len(want))
			}
		}
	}
}

func TestOnlyAStrictFilterFailsOnOpaqueValues(t *testing.T) {
	const expr = `value.anything != 1`
	sp, lenient := open(t, "1.20.1-zoo-hashmap-canonical"), mustCompile(t, expr)
	if rows := rowsOf(t, sp, savepoint.Query{Filter: lenient.NewTest}); len(rows) > 0 || lenient.OpaqueRows() == 0 || lenient.Misfit() == "" {
		t.Errorf("got %d rows, %d opaque ones and %q", len(rows), lenient.OpaqueRows(), lenient.Misfit())
	}
	strict, _ := CompileStrict(expr)
	var refused int64
	for _, err := range sp.Rows(t.Context(), savepoint.Query{Filter: strict.NewTest}) {
		if errors.Is(err, ErrOpaque) {
			refused++
		}
	}
	if refused != lenient.OpaqueRows() {
		t.Errorf("%d rows were refused, want %d", refused, lenient.OpaqueRows())
	}
}

func TestSimpleComparisonsDoNotAllocate(t *testing.T) {
	sp := open(t, demoCase)
	for _, expr := range []string{
		`state == "cart" and value.cents > 100`, `value.typo == 1`, `key.startswith("a") or value.stage in ("PAID", "OPEN")`, `value.coupon == None`,
		`value.cents // value.items > 10 * len(key)`,
	} {
		test := mustCompile(t, expr).NewTest()
		for row := range sp.Rows(t.Context(), savepoint.Query{State: "cart"}) {
			if allocations := testing.AllocsPerRun(2000, func() { _, _ = test(row) }); allocations > 0 {
				t.Errorf("%s: %v allocations for each row", expr, allocations)
			}
			break
		}
	}
}
