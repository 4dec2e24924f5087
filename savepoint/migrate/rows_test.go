package migrate_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/migrate"
)

const demo = "2.3.0-demo-hashmap-canonical"

func run(t *testing.T, fixture string, now time.Time, steps ...migrate.Step) (*savepoint.Rewritten, error) {
	t.Helper()
	sp, err := savepoint.Open(t.Context(), flinktest.Load(t, fixture).Snapshot(), nil)
	must.Succeed(t, err)
	edits, err := (&migrate.Plan{Steps: steps}).Edits(t.Context(), &migrate.Env{Source: sp, Now: func() time.Time { return now }})
	if err != nil {
		return nil, err
	}
	return sp.Rewrite(t.Context(), filepath.Join(t.TempDir(), "out"), edits...)
}

func rowsAfter(t *testing.T, q savepoint.Query, steps ...migrate.Step) (rows string) {
	t.Helper()
	result, err := run(t, demo, time.Time{}, steps...)
	must.Succeed(t, err)
	sp, err := savepoint.Open(t.Context(), result.Output, nil)
	must.Succeed(t, err)
	for row, err := range sp.Rows(t.Context(), q) {
		must.Succeed(t, err)
		line, err := row.MarshalJSON()
		must.Succeed(t, err)
		rows += string(line)
	}
	return rows
}

func script(body string) migrate.Script {
	return migrate.Script{State: "cart", Code: "def transform(row):\n    " + strings.ReplaceAll(body, "\n", "\n    ")}
}

func TestAScriptCanChangeARowInAnyStyle(t *testing.T) {
	for _, body := range []string{
		"row.value.cents += 4\nreturn row",
		`row["value"]["cents"] = row["value"]["cents"] + 4` + "\nreturn row",
		"return dict(row, value = dict(row.value, cents = row.value.cents + 4))",
		`return row | {"value": row.value | {"cents": row.value.get("cents") + 4}}`,
		"row.value.cents = row.get('index', 7200) + (row.value.get('typo') or 0)\nreturn row",
		"copy = row | {}\nrow.value.cents += 4\nreturn copy",
		"copy = row.value | {'cents': 1}\nreturn dict(row, value = dict(row.value, cents = row.value.cents + 4 * copy.cents))",
		"def cart():\n    return dict(row.value, cents = 7200)\nreturn dict(row, value = dict(cart().items()))",
		"dict = lambda row, value: {'value': row.value | {'cents': value}}\nreturn dict(row, value = 7200)",
		"cart = row.value\nrow.value = None\ncart.cents += 4\nrow.value = cart\nreturn row",
		"[row][0].values()[-1].cents += 4\nreturn row",
		"for name in row.value:\n    pass\nrow.value[name], row.value.cents = row.value[name], len(row.value) * 1200\nreturn row",
		"row.value.coupon = row\nrow.value.cents = 7200 if '{...}' in str(row) else 0\nrow.value.coupon = None\nreturn row",
		"loop = []\nloop.append(loop)\nrow.value.cents = 7200 if str(loop) == '[[...]]' else 0\nreturn row",
		"if row.key != 'emil-128':\n    return None\nelse:\n    row.value.update(cents = 7200)\n    return {'value': row.value}",
	} {
		const want = `"value":{"cents":7200,"coupon":null,"currency":"EUR","items":4,"stage":"CHECKOUT"`
		if got := rowsAfter(t, savepoint.Query{State: "cart", Keys: []string{"emil-128"}}, script(body)); !strings.Contains(got, want) {
			t.Errorf("%s\ngives %s", body, got)
		}
	}
}

// visitAll does something to each entry of each object in a row.
const visitAll = `
def transform(row):
    left = [row]
    while left:
        x = left.pop()
        if type(x) == "list":
            left += x
        elif type(x) == "object":
            for name, child in dict(x).items():
                left.append(child)
                %s
    return row
`

// Were any value to change on its way through Starlark, the run would count a changed row.
func TestAScriptThatRebuildsItsRowChangesNothing(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		if c.Format != "canonical" && !strings.Contains(c.Name, "changelog") {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			for _, action := range []string{"x[name] = child", "[_ for _ in x]"} { // The second makes a real dict.
				result, err := run(t, c.Name, time.Time{}, migrate.Script{Code: fmt.Sprintf(visitAll, action)})
				if err == nil || !strings.Contains(err.Error(), "changes no row") && !strings.Contains(err.Error(), "would lose some") {
					t.Errorf("%s: %v %+v", action, err, result)
				}
			}
		})
	}
}

func TestMistakesInStepsAreNamed(t *testing.T) {
	for want, step := range map[string]migrate.Step{
		`orders/cart, key "emil-128": field value.cents: expected a 64-bit integer, found "x"`: script(
			"if row.key == 'emil-128':\n    row.value.cents = 'x'\nreturn row"),
		"field value.total: is not a field of Cart":  script("row.value.total = 1\nreturn row"),
		"field vaule: is not a field of a row":       script("row.vaule = 1\nreturn row"),
		"field totl: is not a field of a row":        script("return dict(row, totl = 1)"),
		"field kind: cannot be changed":              script("return row | {'kind': 'list'}"),
		"field state: cannot be changed":             script("row.state = 'history'\nreturn row"),
		`script, line 2: there is no field "cnets"`:  script("return row.value.cnets"),
		"returned a int":                             script("return 1"),
		"can end without saying what to return":      script("row.value.cents = 0"),
		`write "return None" to delete`:              script("if row.value.cents:\n    return\nreturn row"),
		"too many steps":                             script("while True:\n    pass\nreturn row"),
		"contains itself":                            script("row.value.cents = row\nreturn row"),
		"undefined: open":                            script("return open('rows')"),
		"cannot load other files":                    migrate.Script{Code: "load('other.star', 'transform')"},
		"must define a function transform":           migrate.Script{Code: "a = lambda row: row\nb = a"},
		"frozen":                                     migrate.Script{Code: "seen = []\ntransform = lambda row: seen.append(row)"},
		`no row matches (in orders/cart, a value of`: migrate.DeleteWhere{State: "cart", Where: "value.cnets > 0"},
		`"7 days" is neither a time to live`:         migrate.StripTTL{Operator: "orders", State: "quantities", TTL: "7 days"},
		"is not an operator ID":                      migrate.RenameID{Operator: "orders", To: "abc"},
	} {
		if _, err := run(t, demo, time.Time{}, step); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestDeletingLooksIntoNoOpaqueValue(t *testing.T) {
	const zoo = "2.3.0-zoo-rocksdb-canonical"
	if _, err := run(t, zoo, time.Time{}, migrate.DeleteWhere{Operator: "custom", Where: "value == 0"}); err == nil || !strings.Contains(err.Error(), "opaque") {
		t.Errorf("got %v", err)
	}
	_, err := run(t, zoo, time.Time{}, migrate.DeleteWhere{Operator: "custom", Where: "key == 42"})
	must.Succeed(t, err)
}

func TestKeyHashInStarlark(t *testing.T) {
	const fixture = "2.3.0-java-keys-hashmap-canonical"
	for operator, expression := range map[string]string{
		"no-recipe": `hash((key.region or "null") + "/" + str(key.number))`,
		"one-field": "int32(31 + long_hash(key.number)) + (1 << 70)",
	} {
		_, err := run(t, fixture, time.Time{}, migrate.KeyHash{Operator: operator, Expression: expression}, migrate.MaxParallelism{Operator: operator, To: 500})
		must.Succeed(t, err)
	}
	_, err := run(t, demo, time.Time{}, migrate.KeyHash{Expression: "hash(key) + 1"}, migrate.MaxParallelism{To: 500})
	if err == nil || !strings.Contains(err.Error(), "but Flink stored it in group") {
		t.Errorf("got %v", err)
	}
}

func TestATimeToLiveCountsBackFromNow(t *testing.T) {
	stamp := migrate.Script{State: "quantities", Code: "stamp = lambda row: dict(row, last_access = 0)"}
	for ttl, expires := range map[string]bool{"2d": false, "1d12h1ms": false, "1d12h": true, "36h": true, "90M": true, "keep": false} {
		result, err := run(t, demo, time.UnixMilli(0).Add(36*time.Hour), stamp, migrate.StripTTL{Operator: "orders", State: "quantities", TTL: ttl})
		must.Succeed(t, err)
		if strings.Contains(result.Report().String(), "expired") != expires {
			t.Errorf("a TTL of %s gives\n%s", ttl, result.Report())
		}
	}
}
