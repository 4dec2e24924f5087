package migrate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/migrate"
)

func everyEdit(t testing.TB) []byte {
	text, err := os.ReadFile(filepath.Join(flinktest.Root(t), "e2e", "migrate", "jobs", "evolve.yaml"))
	must.Succeed(t, err)
	return text
}

func TestAPlanSurvivesBeingSaved(t *testing.T) {
	plan, err := migrate.Parse(append(everyEdit(t), "  - canonical\n  - compress:\n  - add-field: {operator: a, state: b, field: c, type: String, default: ''}\n"...))
	must.Succeed(t, err)
	saved, err := plan.Marshal()
	must.Succeed(t, err)
	again, err := migrate.Parse(saved)
	must.Succeed(t, err)
	if diff := cmp.Diff(plan, again); diff != "" || again.Steps[0] != (migrate.RenameUID{Operator: "orders", To: "carts"}) {
		t.Errorf("%s\n%s", diff, saved)
	}
}

func TestMistakesInAPlanAreNamed(t *testing.T) {
	const head = "version: 1\nedits:\n"
	for text, want := range map[string]string{
		"":                                   "the plan is empty",
		"edits: []":                          `needs the field "version"`,
		"version: 2\nsteps: []":              "has version 2",
		"version: 1\nedit: []":               `line 2: a plan has no field "edit"`,
		head + "---\n" + head:                "second YAML document",
		head + "- drop-uid: {}":              `line 3: there is no edit "drop-uid"`,
		head + "- drop-operator: old":        "line 3: drop-operator has the fields operator",
		head + "- rename-uid: {operator: a}": `needs the field "to"`,
		head + "- delete-where: {where: 'True', stat: cart}": `has no field "stat"`,
		head + "- delete-where: {where: 'True', operator: }": `"operator" of delete-where is empty`,
		head + "- parallelism: {to: many}":                   "takes a whole number",
		head + "- parallelism: {to: 2.5}":                    "takes a whole number",
		head + "- parallelism: {to: 2, to: 3}":               "already defined",
		head + "- drop-operator:\n  operator: old":           "line 3: an edit is one name",
	} {
		if _, err := migrate.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", text, want, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyEdit(f))
	f.Add([]byte("version: 1\nedits: [&a canonical, *a]\n---\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if plan, err := migrate.Parse(text); err == nil {
			_, err = plan.Marshal()
			must.Succeed(t, err)
		}
	})
}
