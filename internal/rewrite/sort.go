package rewrite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/keyhash"
	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/keygroup"
)

// ErrCollision is wrapped by the error for two rows, states or operators that would have one identity.
var ErrCollision = errors.New("collision")

// groupSorter is a sink that sorts each disturbed key group by state and key. That brings the elements of a list
// together again, and two rows with one key side by side. In any other group it only joins the elements.
type groupSorter struct {
	*shuffling
	sorter    *spill.Sorter
	batch     *layout.Batch
	group     int
	chunk     []byte
	key, last []byte // each behind its state's ID
}

func (sh *shuffling) newGroupSorter(batch *layout.Batch, sink layout.GroupSink) *groupSorter {
	batch.Reset(orderedBatch, sh.op.MaxParallelism)
	batch.Flush = func() error { return batch.Drain(sink) }
	return &groupSorter{shuffling: sh, sorter: sh.op.job.newSorter(), batch: batch}
}

func (g *groupSorter) Begin(keyGroup, size int) error {
	err := g.endChunk()
	if err == nil && keyGroup != g.group {
		err = g.endGroup()
	}
	g.group, g.chunk = keyGroup, slices.Grow(g.chunk[:0], size)
	return err
}

func (g *groupSorter) Write(p []byte) (int, error) {
	g.chunk = append(g.chunk, p...)
	return len(p), nil
}

func (g *groupSorter) endChunk() error {
	add := g.write
	if g.disturbed.Bit(g.group) != 0 {
		add = g.sorter.Add
	}
	return layout.ReadChunk(g.chunk, func(stateID int, key, value []byte) error {
		g.key = append(binary.BigEndian.AppendUint16(g.key[:0], uint16(stateID)), key...)
		return add(g.key, value)
	})
}

func (g *groupSorter) endGroup() error {
	defer g.sorter.Reset()
	for record, err := range g.sorter.Sorted() {
		if err == nil {
			err = g.write(record.Key, record.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *groupSorter) write(indexedKey, value []byte) (err error) {
	target, key := g.schema.targets[binary.BigEndian.Uint16(indexedKey)], indexedKey
	isList, same := target.state.Kind == layout.KindList, bytes.Equal(key, g.last)
	if isList {
		key = key[:len(key)-layout.IndexSize]
		same = same && binary.BigEndian.Uint32(indexedKey[len(key):]) != appended
	}
	switch {
	case same:
		return g.collision(target, key[2:])
	case isList && len(g.last) == len(indexedKey) && bytes.HasPrefix(g.last, key):
		err = g.batch.AddElement(value)
	default:
		err = g.batch.AddFramed(g.group, target.id, key[2:], value)
	}
	g.last = append(g.last[:0], indexedKey...)
	return err
}

func (g *groupSorter) collision(target *target, key []byte) error {
	const timestampSize = 8
	state := target.state
	if key = key[keygroup.PrefixWidth(g.op.MaxParallelism):]; state.Kind == layout.KindTimer {
		key = key[timestampSize:]
	}
	what := map[layout.Kind]string{layout.KindList: " and one index", layout.KindMap: " and one map key", layout.KindTimer: " and one timestamp"}
	return fmt.Errorf("%s: %w: two rows have the key %s%s. Delete the one that should give way, with --delete-where",
		g.op.at(target.merged.Name), ErrCollision, keyhash.Describe(state.Key, key), what[state.Kind])
}

func (g *groupSorter) finish() error {
	if err := g.Begin(-1, 0); err != nil {
		return err
	}
	return g.batch.Flush()
}

func (g *groupSorter) close() { g.sorter.Close() }
