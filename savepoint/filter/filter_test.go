package filter

import (
	"errors"
	"math"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// sample is a value with a field of every sort.
func sample(t testing.TB) value.Value {
	t.Helper()
	tape := new(value.Tape)
	var fields []value.Field
	for name := range strings.FieldsSeq("cents name none price ratio at blob tags attrs byID bytes nan count") {
		fields = append(fields, value.Field{Name: name, Shape: value.AnyShape})
	}
	parse := func(text string) {
		if _, err := tape.ParseJSON([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	tape.Begin(value.RecordOf("Sample", fields...))
	tape.Int(150)
	tape.String("ada")
	tape.Null()
	tape.SmallDecimal(1050, 2)
	tape.Float(float64(float32(0.1)), 32)
	tape.Instant(0, 500_000_000)
	tape.Opaque(&value.Shape{Kind: value.Opaque, Name: "Secret"}, []byte{1})
	parse(`["a","b",3]`)
	parse(`{"x":1,"y z":{"deep":true}}`)
	tape.Begin(value.MapOf("Map", &value.Shape{Kind: value.Int}, value.AnyShape))
	tape.Int(7)
	tape.String("seven")
	tape.End()
	tape.Bytes([]byte("hi"))
	tape.Float(math.NaN(), 64)
	tape.Int(2)
	tape.End()
	return tape.Value(value.Mark{})
}

// verdict evaluates a filter on a row that has only a value.
func verdict(f *Filter, v value.Value) string {
	e := f.newEvaluator()
	e.fields[fieldValue], e.loaded = v, 1<<fieldValue
	holds, err := e.holds(f.root)
	switch _, unfit := errors.AsType[dialect.Misfit](err); {
	case unfit:
		return "misfit"
	case errors.Is(err, ErrOpaque) || e.peeked:
		return "opaque"
	case err != nil:
		return "error"
	case holds:
		return "true"
	}
	return "false"
}

var verdicts = map[string][]string{
	"true": {
		`value.cents > 100`, `100 < value["cents"]`, `value.cents == 150.0`, `value.cents in (1, 150)`, `-value.cents == -150`,
		`value.cents != "150"`, `value.name.startswith("a")`, `"d" in value.name`, `value.name[1:] == "da"`, `value.count == 2`,
		`value.none == None`, `value.none == null`, `value.none != 1`, `not value.none`, `value.attrs["y z"].deep == true`,
		`value.price > 9`, `value.price > "9.00"`, `value.price == "10.50"`, `value.price == 10.5`, `float(value.price) == 10.5`,
		`value.price + 0.1 == "10.6"`, `str(value.price * 2) == "21.00"`, `int(value.price) == 10`, `value.price in [10.5]`,
		`value.ratio == 0.1`, `value.at > "1970-01-01T00:00:00Z"`, `value.at.startswith("1970")`, `value.bytes == "aGk="`,
		`value.nan == "NaN"`, `value.tags == ["a", "b", 3]`, `value.tags[-1] == 3`, `len(value.tags) == 3`, `"b" in value.tags`,
		`any([key == "a" for key in value.tags])`, `value.attrs == {"x": 1, "y z": {"deep": True}}`, `"x" in value.attrs`,
		`value.get("typo", 1) == 1`, `hasattr(value, "cents")`, `value.byID[0].key == 7`, `sorted(value.attrs, key=lambda k: -len(k))[0] == "y z"`,
		`type(value.blob) == "opaque"`, `"$opaque" in value.blob`, `value.blob["base64"] == "AQ=="`, `value.cents > 1 or value.typo > 1`,
		`value.cents + value.count == 152`, `(value.cents - 160) // 3 == -4`, `(value.cents - 160) % 3 == 2`, `value.cents % -7 == -4`,
		`value.cents * 2 > 100 * value.count`, `len(value.name) + len(value.attrs) + len(value.byID) == 6`, `len(value.at) == len("1970-01-01T00:00:00.5Z")`,
		`value.cents + 9223372036854775807 > 0`, `-9223372036854775807 - value.cents < 0`, `value.cents * 4611686018427387904 > value.cents`,
		`value.cents - 99999999999999999999 < 0`, `value.price + 1 > value.count`,
	},
	"false": {`value.cents < 100`, `value.cents == "150"`, `value.cents == None`, `value.cents < 1 and value.typo`, `value.name in []`},
	"misfit": {
		`value.typo == 1`, `value.typo != 1`, `not (value.typo == 1)`, `value.typo == None`, `value.typo > 1 or True`, `value.none.x == 1`,
		`value.none > 1`, `not value.name > 1`, `value.name + 1 == 2`, `len(value.cents) > 0`, `value.tags[3] != 1`, `value.name.count != 1`,
		`value.cents.startswith("1")`, `[x for x in value.cents]`, `value.cents[:1]`, `"a" in value.cents`, `value.attrs.items != 1`,
		`value.cents + value.typo > 1`, `len(value.typo) == 0`, `value.tags % 2 == 0`,
	},
	"opaque": {
		`value.blob.x == 1`, `value.blob["x"] == 1`, `value.blob != 1`, `value.blob == None`, `value.blob`, `not value.blob`, `len(value.blob)`,
		`1 if value.blob else 0`, `"x" in str(value)`, `value.blob in [1]`, `1 in [value.blob]`, `value.blob.get("x")`, `hasattr(value.blob, "x")`,
	},
	"error": {`value.cents // 0`, `value.cents % (value.count - 2) == value.typo`, `fail(value.name)`, `value.name * 1000000000`, `list(range(value.cents << 30))`},
}

func TestVerdicts(t *testing.T) {
	v := sample(t)
	for want, exprs := range verdicts {
		for _, expr := range exprs {
			f, err := Compile(expr)
			if err != nil {
				t.Errorf("%s: %v", expr, err)
			} else if got := verdict(f, v); got != want {
				t.Errorf("%s: got %s, want %s", expr, got, want)
			}
		}
	}
}

func TestMistakesAreFoundBeforeAnyRow(t *testing.T) {
	for expr, want := range map[string]string{
		``:                       "empty",
		`vaule > 1`:              `no field "vaule"`,
		`state == cart`:          "a string needs quotes",
		`state = "cart"`:         "column 8",
		`key == 1 && index == 2`: "and, or, not",
		`key == 1, index == 2`:   "comma",
		`open("/etc/passwd")`:    `no field "open"`,
		`1 < "a"`:                "int < string",
		`[0 for i in range(9999) for j in range(9999) if False]`: "too many steps",
	} {
		if _, err := Compile(expr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expr, err, want)
		}
	}
}

func TestScriptsCompareAsFiltersDo(t *testing.T) {
	program, err := dialect.CompileScript("test.star", []byte("def f(x, by=1):\n  n = 0\n  while n < 2:\n    n += by\n  return x == 10.5 and x > 9\nresult = f(decimal('10.50'), by=2)\n"))
	if err != nil {
		t.Fatal(err)
	}
	if globals, err := program.Init(new(starlark.Thread), dialect.Builtins()); err != nil || globals["result"] != starlark.True {
		t.Errorf("got %v, %v", globals, err)
	}
}

func TestScalarsSurviveTheWayBack(t *testing.T) {
	for name, field := range sample(t).Fields() {
		var tape value.Tape
		if scalar := dialect.Scalar(field); scalar != nil && (!dialect.PutScalar(&tape, scalar) || tape.Value(value.Mark{}).String() != field.String()) {
			t.Errorf("%s: %s came back as %s", name, field, tape.Value(value.Mark{}))
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, exprs := range verdicts {
		for _, expr := range exprs {
			f.Add(expr)
		}
	}
	v := sample(f)
	f.Fuzz(func(t *testing.T, expr string) {
		filter, err := Compile(expr)
		if err != nil {
			return
		}
		filter.firstMisfit.Store(new(""))
		quick := verdict(filter, v)
		for _, term := range filter.terms {
			term.shortcut = nil
		}
		if slow := verdict(filter, v); quick != slow {
			t.Errorf("%s: the shortcut says %s, Starlark %s", expr, quick, slow)
		}
	})
}
