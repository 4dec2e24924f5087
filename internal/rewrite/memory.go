package rewrite

import (
	"sync"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/shuffle"
	"github.com/stateinspect/stateinspect/internal/spill"
)

// workerMemory covers a full batch, the buffers of a merge, and what the collector has yet to free.
const workerMemory = 24 << 20

// workerShare is what a worker may give to each of its buffers that can spill.
func (j *Job) workerShare() int64 { return max(j.Memory/int64(8*j.workers), 64<<10) }

func (j *Job) newSorter() *spill.Sorter { return spill.NewSorter(j.workerShare()) }

func (j *Job) workersFor(phase Phase) int {
	// Copies wait for the disk or the server, and hold no rows. One from store to store holds a part of its upload.
	const copyMemory, mostCopies = 16 << 20, 32
	if phase == Copy {
		return max(j.workers, int(min(j.Memory/copyMemory, mostCopies)))
	}
	return j.workers
}

func (r *Request) newSpace() *shuffle.Space { return shuffle.NewSpace(int(r.Memory / 16)) }

// The size of a batch that is written in order, and the most for one that becomes a run. They do not
// follow the memory budget, so that a shard gives the same bytes on any machine.
const (
	orderedBatch = 512 << 10
	runBatch     = 8 << 20
)

// workspace is the memory that a unit needs for keyed rows, which the next unit takes over.
type workspace struct {
	batch  layout.Batch
	merger shuffle.Merger
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (j *Job) workspace() *workspace {
	const least, most = 1 << 20, 8 << 20
	w := workspaces.Get().(*workspace)
	w.merger.Memory = int(min(max(j.workerShare(), least), most))
	return w
}

// runBatches are apart from the workspaces, so that their memory is free again once the merges need theirs.
var runBatches = sync.Pool{New: func() any { return new(layout.Batch) }}
