package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
)

const (
	demoCase = "2.3.0-demo-hashmap-canonical"
	zooCase  = "1.20.1-zoo-hashmap-canonical"
)

func open(t testing.TB, name string, options *savepoint.Options) *savepoint.Savepoint {
	t.Helper()
	return must.Get(savepoint.Open(t.Context(), flinktest.Load(t, name).MetadataFile(), options))(t)
}

func jsonLines(t testing.TB, sp *savepoint.Savepoint, q savepoint.Query) []byte {
	t.Helper()
	var out bytes.Buffer
	must.Get(JSONLines(t.Context(), sp, q, &out, Options{}))(t)
	return out.Bytes()
}

func TestLimitGivesTheFirstRows(t *testing.T) {
	sp := open(t, demoCase, nil)
	all := jsonLines(t, sp, savepoint.Query{})
	total := int64(bytes.Count(all, []byte("\n")))
	for _, limit := range []int64{1, 2, 17, 1000, total, total + 1} {
		var out bytes.Buffer
		result := must.Get(JSONLines(t.Context(), sp, savepoint.Query{}, &out, Options{Limit: limit}))(t)
		lines := int64(bytes.Count(out.Bytes(), []byte("\n")))
		if lines != min(limit, total) || result.Rows != lines || !bytes.HasPrefix(all, out.Bytes()) {
			t.Errorf("limit %d: %d lines, and a count of %d", limit, lines, result.Rows)
		}
	}
}

func TestLongLinesNeverInterleave(t *testing.T) {
	const workers, rows, pieces = 8, 50, 20
	var out bytes.Buffer
	file := &lineFile{w: &out}
	var group sync.WaitGroup
	for worker := range workers {
		file.newEncoder = func() lineEncoder {
			return func(_ *savepoint.Row, dst []byte, drain func([]byte) []byte) ([]byte, error) {
				for range pieces {
					dst = drain(append(dst, byte('a'+worker)))
				}
				return dst, nil
			}
		}
		lines := file.newBatch()
		group.Go(func() {
			for range rows {
				if err := lines.add(nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	lines := strings.Fields(out.String())
	for _, line := range lines {
		if line != strings.Repeat(line[:1], pieces) {
			t.Fatalf("a line is mixed: %s", line)
		}
	}
	if len(lines) != workers*rows {
		t.Errorf("got %d lines", len(lines))
	}
}

var errFull = errors.New("no space left")

func TestNothingFollowsHalfALine(t *testing.T) {
	var out bytes.Buffer
	file := &lineFile{w: &out, newEncoder: func() lineEncoder {
		return func(_ *savepoint.Row, dst []byte, drain func([]byte) []byte) ([]byte, error) {
			return drain(append(dst, "half"...)), errFull
		}
	}}
	first, second := file.newBatch().add(nil), file.newBatch().add(nil)
	if !errors.Is(first, errFull) || !errors.Is(second, errFull) || out.String() != "half" {
		t.Errorf("got %q, %v and %v", &out, first, second)
	}
}

// fullWriter fails once it has taken so many bytes.
type fullWriter struct{ room int }

func (w *fullWriter) Write(p []byte) (int, error) {
	if w.room -= len(p); w.room < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestAFailingWriterFailsTheExport(t *testing.T) {
	sp := open(t, demoCase, nil)
	for _, room := range []int{0, 300_000, len(jsonLines(t, sp, savepoint.Query{})) - 1} {
		if _, err := JSONLines(t.Context(), sp, savepoint.Query{}, &fullWriter{room}, Options{}); !errors.Is(err, errFull) {
			t.Errorf("with room for %d bytes: got %v", room, err)
		}
	}
	if _, err := CSV(t.Context(), sp, savepoint.Query{}, &fullWriter{1000}, Options{}); !errors.Is(err, errFull) {
		t.Errorf("CSV: got %v", err)
	}
}

var formats = []Format{FormatJSONLines, FormatCSV, FormatParquet}

func TestNoAllocationPerRow(t *testing.T) {
	sp := open(t, demoCase, nil)
	for _, format := range formats {
		for row, err := range sp.Rows(t.Context(), savepoint.Query{State: "cart"}) {
			if err != nil {
				t.Fatal(err)
			}
			out := must.Get((&job{sp: sp}).newFile(format, io.Discard, row.State))(t).newBatch()
			// The average is rounded down, which leaves out the growing of buffers.
			if allocations := testing.AllocsPerRun(5000, func() { err = out.add(row) }); allocations > 0 || err != nil {
				t.Errorf("%s: %v allocations for each row, %v", format, allocations, err)
			}
			break
		}
	}
}

func BenchmarkSave(b *testing.B) {
	sp := must.Get(savepoint.Open(b.Context(), flinktest.BenchmarkSnapshot(b), nil))(b)
	for _, format := range formats {
		b.Run(string(format), func(b *testing.B) {
			b.SetBytes(sp.Bytes())
			for dir, i := b.TempDir(), 0; b.Loop(); i++ {
				must.Get(Save(b.Context(), sp, savepoint.Query{}, Output{Location: fmt.Sprintf("%s/%d/", dir, i), Format: format}, Options{}))(b)
			}
		})
	}
}
