// Package shuffle brings keyed entries into the order of their key groups, in flat memory.
//
// A [Partitioner] turns each full batch into a run: its chunks by key group, each behind its group and size. A [Merger]
// then reads one subtask's part of every run. The two share nothing but the runs, so they may be in different processes.
package shuffle

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Run is one stored batch.
type Run struct {
	Blob storage.Blob
	// Parts say where the chunks of each subtask start. A subtask without any is left out.
	Parts []Part
}

// Part runs up to the next, or to the end.
type Part struct{ Subtask, Start uint32 }

// Partitioner stores batches as runs.
type Partitioner struct {
	Space *Space
	// Subtask tells who owns a key group.
	Subtask func(keyGroup int) int
	Runs    []Run
}

// Flush empties the batch into a new run.
func (p *Partitioner) Flush(batch *layout.Batch) error {
	if batch.Size() == 0 {
		return nil
	}
	w := runWriter{subtask: p.Subtask}
	blob, err := p.Space.put(batch.Size(), func(out io.Writer) error {
		w.Writer = out
		return batch.Drain(&w)
	})
	p.Runs = append(p.Runs, Run{Blob: blob, Parts: slices.Clone(w.parts)})
	return err
}

type runWriter struct {
	io.Writer
	subtask func(keyGroup int) int // nil if all chunks are for one
	parts   []Part
	size    int
	head    [6]byte
}

func (w *runWriter) Begin(keyGroup, size int) error {
	if w.subtask != nil {
		if subtask := uint32(w.subtask(keyGroup)); len(w.parts) == 0 || w.parts[len(w.parts)-1].Subtask != subtask {
			w.parts = append(w.parts, Part{subtask, uint32(w.size)})
		}
	}
	binary.BigEndian.PutUint16(w.head[:], uint16(keyGroup))
	binary.BigEndian.PutUint32(w.head[2:], uint32(size))
	w.size += len(w.head) + size
	_, err := w.Write(w.head[:])
	return err
}

// Sections returns a subtask's part of each run that has one.
func Sections(runs []Run, subtask int) []storage.Blob {
	var sections []storage.Blob
	for _, run := range runs {
		i, found := slices.BinarySearchFunc(run.Parts, subtask, func(p Part, subtask int) int { return int(p.Subtask) - subtask })
		if !found {
			continue
		}
		section, start, end := run.Blob, int64(run.Parts[i].Start), run.Blob.Size
		if i+1 < len(run.Parts) {
			end = int64(run.Parts[i+1].Start)
		}
		if section.Start, section.Size = section.Start+start, end-start; section.Store == nil {
			section.Bytes = section.Bytes[start:end]
		}
		sections = append(sections, section)
	}
	return sections
}

const smallestWindow, largestWindow = 8 << 10, 256 << 10

// Merger reads sections in the order of their key groups. It may be used again, but not concurrently.
type Merger struct {
	// Memory is for the read buffers. When there are too many sections for it, some are first merged through the disk.
	Memory  int
	windows []byte
}

// Merge passes on every chunk. Those of one key group come in the order of the sections.
func (m *Merger) Merge(ctx context.Context, sections []storage.Blob, sink layout.GroupSink) error {
	fanIn := max(m.Memory/smallestWindow, 2)
	if len(sections) <= fanIn {
		return m.mergeAtOnce(ctx, sections, sink)
	}
	space := NewSpace(0)
	defer space.Close()
	var merged []storage.Blob
	for some := range slices.Chunk(sections, fanIn) {
		blob, err := space.put(math.MaxInt, func(out io.Writer) error {
			return m.mergeAtOnce(ctx, some, &runWriter{Writer: out})
		})
		if err != nil {
			return err
		}
		merged = append(merged, blob)
	}
	return m.Merge(ctx, merged, sink)
}

const noGroup = math.MaxInt32

func (m *Merger) mergeAtOnce(ctx context.Context, sections []storage.Blob, sink layout.GroupSink) error {
	if len(sections) == 0 {
		return nil
	}
	window := min(m.Memory/len(sections), largestWindow)
	m.windows = slices.Grow(m.windows[:0], window*len(sections))
	readers, groups := make([]wire.Reader, len(sections)), make([]int32, len(sections))
	for i, section := range sections {
		body, err := section.Open(ctx, 0, section.Size)
		if err != nil {
			return err
		}
		defer body.Close()
		readers[i].ResetStream(body, 0, section.Size, m.windows[i*window:i*window:(i+1)*window])
		groups[i] = nextGroup(&readers[i])
	}
	for group := slices.Min(groups); group != noGroup && ctx.Err() == nil; group = slices.Min(groups) {
		for i := range groups {
			for r := &readers[i]; groups[i] == group; groups[i] = nextGroup(r) {
				if err := copyChunk(r, int(group), sink); err != nil {
					return err
				}
			}
		}
	}
	for i := range readers {
		if err := readers[i].Err(); err != nil {
			return fmt.Errorf("cannot read back the spilled %s: %w", sections[i].Location, err)
		}
	}
	return ctx.Err()
}

func nextGroup(r *wire.Reader) int32 {
	if r.AtEnd() {
		return noGroup
	}
	return int32(r.U16())
}

func copyChunk(r *wire.Reader, keyGroup int, sink layout.GroupSink) error {
	left := r.Count(1)
	if r.Failed() {
		return nil
	}
	err := sink.Begin(keyGroup, left)
	for err == nil && left > 0 && r.Need(1) {
		piece := r.Bytes(min(left, len(r.Buffered())))
		left -= len(piece)
		_, err = sink.Write(piece)
	}
	return err
}
