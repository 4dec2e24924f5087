package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/flinktest"
)

// outcome is what one run of the command left behind.
type outcome struct {
	status         int
	stdout, stderr string
}

// testClock is the moment at which every test runs.
var testClock = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

// stateinspect runs the command in process.
func stateinspect(t testing.TB, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(""), stdout: &stdout, stderr: &stderr, now: func() time.Time { return testClock }}
	status := run(t.Context(), args, a)
	*a = app{} // Cobra keeps each run's completions in a global table, and with them all that the app holds.
	return outcome{status, stdout.String(), stderr.String()}
}

// want fails the test unless the run ended with status, and printed each of texts on either stream.
func (o outcome) want(t testing.TB, status int, texts ...string) outcome {
	t.Helper()
	if o.status != status {
		t.Fatalf("exit status %d, want %d\n%.2000s%s", o.status, status, o.stdout, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			t.Errorf("the output lacks %q:\n%.2000s%s", text, o.stdout, o.stderr)
		}
	}
	return o
}

// decodeJSON reads what a run printed with --json.
func decodeJSON[T any](t testing.TB, o outcome) T {
	t.Helper()
	var decoded T
	if err := json.Unmarshal([]byte(o.stdout), &decoded); err != nil {
		t.Fatalf("%v in %.2000s", err, o.stdout)
	}
	return decoded
}

// demoPath is the savepoint that the demo embeds.
func demoPath(t testing.TB) string {
	t.Helper()
	return flinktest.Load(t, "2.3.0-demo-hashmap-canonical").Snapshot()
}
