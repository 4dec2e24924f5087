//go:build e2e && linux

// Package faults_test stops the real command halfway, by a signal or a full disk, and looks at what is left.
package faults_test

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

var (
	rounds = flag.Int("faults", 1, "how many times each fault strikes each job")
	seed   = flag.Uint64("fault-seed", 1, "the seed for where faults strike")
)

func newRandom(t *testing.T) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))
}

// A job is one way to write an output.
type job struct {
	name   string
	output string // its base name
	line   string // the verb and its flags
	// steps are the flags of each process of a sharded job, in order.
	steps []string
	// marker is the file that makes the output count as there; without one, that is the output itself.
	marker string
}

var (
	twoPieces = []string{"--shard 0/2", "--shard 1/2", "--finish 2"}
	twoPhases = []string{"--shard 0/2 --phase 1", "--shard 1/2 --phase 1", "--shard 0/2 --phase 2", "--shard 1/2 --phase 2", "--finish 2"}

	rehash        = job{"rehash", "out", "migrate --max-parallelism 1000 --memory 16MiB", nil, "_metadata"}
	shardedRehash = job{"sharded rehash", "out", rehash.line, twoPhases, "_metadata"}

	jobs = []job{
		{"copy", "out", "migrate", nil, "_metadata"},
		{"rescale", "out", "migrate --parallelism 3", nil, "_metadata"},
		rehash,
		shardedRehash,
		{"JSON file", "out.jsonl", "dump", nil, ""},
		{"CSV file", "out.csv", "dump", nil, ""},
		{"CSV directory", "out", "dump --format csv", nil, ""},
		{"Parquet directory", "out", "dump --format parquet", nil, ""},
		{"sharded JSON", "out", "dump", twoPieces, "_SUCCESS"},
		{"sharded CSV", "out", "dump --format csv", twoPieces, "_SUCCESS"},
		{"sharded Parquet", "out", "dump --format parquet", twoPieces, "_SUCCESS"},
	}
)

// lines returns the arguments of each process that writes the output in dir.
func (j job) lines(source, dir string) (lines [][]string) {
	line := append(strings.Fields(j.line), source, "--output", filepath.Join(dir, j.output))
	for _, step := range j.steps {
		lines = append(lines, slices.Concat(line, strings.Fields(step)))
	}
	if lines == nil {
		return [][]string{line}
	}
	return lines
}

// bench is the command, and a snapshot whose rows outgrow the least --memory.
type bench struct {
	binary, source string
	// spill is the command's TMPDIR.
	spill string
}

// newBench also checks, when the test ends, that the snapshot is as it was.
func newBench(t *testing.T, binary string) *bench {
	t.Helper()
	const rows = 60_000
	b := &bench{binary: binary, source: filepath.Join(t.TempDir(), "source"), spill: t.TempDir()}
	var text bytes.Buffer
	for n := range rows {
		fmt.Fprintf(&text, `{"operator":"churn","state":"map","key":"key-%d","map_key":%d,"value":"%0100d"}`+"\n", n/3, n%3, n)
	}
	grow := b.command(t, "migrate", flinktest.Load(t, "2.3.0-churn-hashmap-canonical").Snapshot(), "--output", b.source, "--import", "-")
	grow.Stdin = &text
	finish(t, grow)
	before := checksums(t, b.source)
	t.Cleanup(func() {
		if after := checksums(t, b.source); !slices.Equal(before, after) {
			t.Errorf("the source was %q, and is now %q", before, after)
		}
	})
	return b
}

func (b *bench) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), b.binary, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+b.spill), new(strings.Builder)
	return cmd
}

// finish runs a command that must succeed.
func finish(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Run(); err != nil {
		t.Fatalf("%q: %v\n%s", cmd.Args[1:], err, cmd.Stderr)
	}
}

func (b *bench) finishAll(t *testing.T, lines [][]string) {
	t.Helper()
	for _, line := range lines {
		finish(t, b.command(t, line...))
	}
}

// entries lists all that lies below dir.
func entries(t *testing.T, dir string) (paths []string) {
	t.Helper()
	must.Succeed(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths[1:]
}

func checksums(t *testing.T, dir string) (sums []string) {
	t.Helper()
	for _, path := range entries(t, dir) {
		data, err := os.ReadFile(path)
		must.Succeed(t, err)
		sums = append(sums, fmt.Sprint(path, " ", crc32.ChecksumIEEE(data)))
	}
	return sums
}

// content sums up rows in any order.
type content struct{ rows, sum uint64 }

func (c *content) addLines(t *testing.T, text []byte) {
	lines := bufio.NewScanner(bytes.NewReader(text))
	for lines.Scan() {
		c.add(lines.Bytes())
	}
	must.Succeed(t, lines.Err())
}

func (c *content) add(row []byte) { c.rows, c.sum = c.rows+1, c.sum+uint64(crc32.ChecksumIEEE(row)) }

func (c *content) addParquet(t *testing.T, data []byte) {
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must.Succeed(t, err)
	var text []byte
	for reader, rows := parquet.NewReader(file), make([]parquet.Row, 1000); err == nil; {
		var n int
		n, err = reader.ReadRows(rows)
		for _, row := range rows[:n] {
			text = text[:0]
			for _, v := range row {
				text = v.AppendBytes(text)
			}
			c.add(text)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

// read returns what a reader finds of a job's output in dir, and false if that is not there.
func (b *bench) read(t *testing.T, j job, dir string) (c content, there bool) {
	t.Helper()
	output := filepath.Join(dir, j.output)
	if _, err := os.Stat(filepath.Join(output, j.marker)); errors.Is(err, fs.ErrNotExist) {
		return c, false
	}
	if j.marker == "_metadata" {
		var rows bytes.Buffer
		dump := b.command(t, "dump", output)
		dump.Stdout = &rows
		finish(t, dump)
		c.addLines(t, rows.Bytes())
		return c, true
	}
	for _, path := range append(entries(t, output), output) {
		switch data, _ := os.ReadFile(path); filepath.Ext(path) {
		case ".parquet":
			c.addParquet(t, data)
		case ".jsonl", ".csv":
			c.addLines(t, data)
		}
	}
	return c, true
}

// recover checks that a stopped job's output is whole or absent, and that it is whole once the remaining lines have run.
func (b *bench) recover(t *testing.T, j job, dir string, remaining [][]string, want content) {
	t.Helper()
	if left := entries(t, b.spill); len(left) > 0 {
		t.Errorf("TMPDIR holds %q", left)
	}
	got, there := b.read(t, j, dir)
	if there && got != want {
		t.Fatalf("half an output is there: %+v of %+v", got, want)
	}
	if !there || j.steps != nil {
		b.finishAll(t, remaining)
		if got, _ := b.read(t, j, dir); got != want {
			t.Errorf("the second run wrote %+v, want %+v", got, want)
		}
	}
}

// expectNoLitter is for a process that had the chance to clean up. Shards keep their finished files.
func expectNoLitter(t *testing.T, j job, dir string) {
	t.Helper()
	for _, path := range entries(t, dir) {
		if j.steps == nil || strings.HasPrefix(filepath.Base(path), ".") {
			t.Errorf("%s is left", path)
		}
	}
}
