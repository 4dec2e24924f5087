//go:build e2e

// Package migrate_test restores what migrate writes in real Flink, and holds Flink's own rows to what the edits should
// have made of the rows that Flink had before. Nothing here reads a snapshot with our code.
package migrate_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
)

// command is the path of the built program.
type command string

func build(t *testing.T) command { return command(flinktest.Binary(t)) }

// migrate runs the command, and returns where the output lies after it has been moved.
func (c command) migrate(t *testing.T, source string, edits ...string) string {
	t.Helper()
	written, moved := filepath.Join(t.TempDir(), "written"), filepath.Join(t.TempDir(), "moved")
	if out, err := exec.Command(string(c), append([]string{"migrate", source, "--output", written}, edits...)...).CombinedOutput(); err != nil {
		t.Fatalf("migrate %q: %v\n%s", edits, err, out)
	}
	must.Succeed(t, os.Rename(written, moved))
	return moved
}

type object = map[string]any

// edited applies edit to each row, and keeps those for which it returns true.
func edited(t *testing.T, rows []byte, edit func(row object) bool) []byte {
	t.Helper()
	var kept bytes.Buffer
	for decoder := json.NewDecoder(bytes.NewReader(rows)); decoder.More(); {
		var row object
		decoder.UseNumber()
		if must.Succeed(t, decoder.Decode(&row)); edit(row) {
			must.Succeed(t, json.NewEncoder(&kept).Encode(row))
		}
	}
	return kept.Bytes()
}

func id(uid string) string { return savepoint.IDOf(uid).String() }

// placement is what differs once keys have moved. Flink itself checks it, by reading each key as a job would.
var placement = []string{"subtask", "key_group"}

func expect(t *testing.T, want, got []byte, ignore ...string) {
	t.Helper()
	rules := flinktest.Rules{Ignore: ignore, Restored: true, Keep: func(p flinktest.Place) bool { return p.Operator != id("source") }}
	if diff := flinktest.Diff(want, got, rules); diff != "" || len(got) == 0 {
		t.Errorf("Flink holds other rows than it should:\n%s", diff)
	}
}
