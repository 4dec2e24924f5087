package shuffle

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/keygroup"
)

type entry struct{ group, state, serial int }

// collector keeps the bytes of each key group.
type collector struct {
	groups []int
	data   []*bytes.Buffer
}

func (c *collector) Begin(keyGroup, _ int) error {
	c.groups, c.data = append(c.groups, keyGroup), append(c.data, new(bytes.Buffer))
	return nil
}

func (c *collector) Write(p []byte) (int, error) { return c.data[len(c.data)-1].Write(p) }

// The batch is so small, and the merger's memory too, that runs go to disk and are merged in several rounds.
func TestEntriesArriveByGroupInTheirOrder(t *testing.T) {
	const parallelism, groups = 3, 200
	space := NewSpace(10 << 10)
	defer space.Close()
	p := Partitioner{Space: space, Subtask: func(group int) int { return keygroup.Subtask(group, parallelism, groups) }}
	var batch layout.Batch
	batch.Reset(4<<10, groups)
	batch.Flush = func() error { return p.Flush(&batch) }

	r := rand.New(rand.NewPCG(1, 2))
	var want, got []entry
	for serial := range 5000 {
		e, size := entry{r.IntN(groups), r.IntN(3), serial}, r.IntN(40)
		if serial%1000 == 0 {
			size = 300 << 10
		}
		want = append(want, e)
		must.Succeed(t, batch.AddFramed(e.group, e.state, binary.BigEndian.AppendUint32(nil, uint32(serial)), make([]byte, size)))
	}
	must.Succeed(t, batch.Flush())

	merger := Merger{Memory: 4 * smallestWindow}
	for subtask := range parallelism {
		var c collector
		must.Succeed(t, merger.Merge(t.Context(), Sections(p.Runs, subtask), &c))
		for i, group := range c.groups {
			if p.Subtask(group) != subtask {
				t.Fatalf("subtask %d got group %d", subtask, group)
			}
			must.Succeed(t, layout.ReadChunk(c.data[i].Bytes(), func(state int, key, _ []byte) error {
				got = append(got, entry{group, state, int(binary.BigEndian.Uint32(key))})
				return nil
			}))
		}
	}
	slices.SortStableFunc(want, func(a, b entry) int { return a.group - b.group })
	if len(p.Runs) < 16 || !slices.Equal(got, want) {
		t.Errorf("%d entries came through %d runs, and not the %d that went in, by group", len(got), len(p.Runs), len(want))
	}
}

func TestABatchDoesNotAllocatePerEntry(t *testing.T) {
	var batch layout.Batch
	batch.Reset(4<<10, 128)
	batch.Flush = func() error { return batch.Drain(&runWriter{Writer: new(bytes.Buffer)}) }
	key, group := []byte("some key"), 0
	if allocations := testing.AllocsPerRun(10_000, func() {
		group = (group + 37) % 128
		must.Succeed(t, batch.AddFramed(group, 0, key, key))
	}); allocations > 0 {
		t.Errorf("%v allocations for each entry", allocations)
	}
}
