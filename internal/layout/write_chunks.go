package layout

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// A GroupSink receives canonical entries in chunks. A chunk belongs to one key group. It starts with a
// state's ID and ends with a flagged entry, so the chunks of a group can follow each other in any number.
type GroupSink interface {
	// Begin announces a chunk, whose size bytes follow through Write.
	Begin(keyGroup, size int) error
	io.Writer
}

// Drain empties the batch into sink, as one chunk for each key group.
func (b *Batch) Drain(sink GroupSink) error {
	segments := b.byGroup()
	for len(segments) > 0 {
		n, size := 0, 0
		for ; n < len(segments) && segments[n].group == segments[0].group; n++ {
			if size += int(segments[n].end - segments[n].start); n == 0 || segments[n].state != segments[n-1].state {
				size += len(b.scratch)
			}
			if int(segments[n].end) == len(b.data) {
				size += b.overflow.size
			}
		}
		if err := sink.Begin(int(segments[0].group), size); err != nil {
			return err
		}
		if err := b.writeChunk(sink, segments[:n]); err != nil {
			return err
		}
		segments = segments[n:]
	}
	b.data, b.segments = b.data[:0], b.segments[:0]
	return nil
}

func (b *Batch) writeChunk(sink io.Writer, segments []segment) error {
	for i, s := range segments {
		if i == 0 || s.state != segments[i-1].state {
			binary.BigEndian.PutUint16(b.scratch[:], s.state)
			if _, err := sink.Write(b.scratch[:]); err != nil {
				return err
			}
		}
		if i == len(segments)-1 || s.state != segments[i+1].state {
			b.data[s.lastKey] |= stateChangeFlag
		}
		if _, err := sink.Write(b.data[s.start:s.end]); err != nil {
			return err
		}
		if int(s.end) == len(b.data) {
			if err := b.overflow.drain(sink); err != nil {
				return err
			}
		}
	}
	return nil
}

// byGroup is a counting sort, which is stable.
func (b *Batch) byGroup() []segment {
	if slices.IsSortedFunc(b.segments, func(a, b segment) int { return int(a.group) - int(b.group) }) {
		return b.segments
	}
	clear(b.counts)
	for _, s := range b.segments {
		b.counts[int(s.group)+1]++
	}
	for group := 1; group < len(b.counts); group++ {
		b.counts[group] += b.counts[group-1]
	}
	b.sorted = slices.Grow(b.sorted[:0], len(b.segments))[:len(b.segments)]
	for _, s := range b.segments {
		b.sorted[b.counts[s.group]] = s
		b.counts[s.group]++
	}
	return b.sorted
}

// ReadChunk passes on each entry of a whole chunk, without its flag.
func ReadChunk(chunk []byte, visit func(stateID int, key, value []byte) error) error {
	for stateID, flagged := 0, true; len(chunk) > 0; {
		if flagged && len(chunk) > 2 {
			stateID, chunk = int(binary.BigEndian.Uint16(chunk)), chunk[2:]
		}
		key, value, size := nextEntry(chunk)
		if len(key) == 0 {
			return errors.New("a spilled entry is cut short")
		}
		flagged, chunk = key[0]&stateChangeFlag != 0, chunk[size:]
		key[0] &^= stateChangeFlag
		if err := visit(stateID, key, value); err != nil {
			return err
		}
	}
	return nil
}
