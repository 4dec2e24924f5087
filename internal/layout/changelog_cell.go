package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// overlay is the outcome of one state's changes in some key groups. It is worked out before the
// base is read, so it refers to the base's values without knowing them.
type overlay struct {
	byID  map[string]*cell
	cells []*cell // by key group
	last  *cell   // a key's changes often come in a row
	// unreadable holds the key groups with a change that cannot be tied to a key, so that any of
	// their rows may be stale.
	unreadable map[int]error

	origins []origin
	// order has where each part of the map in sorted starts, by map key.
	order   []partAt
	sorted  *cell
	scratch []byte
}

// cell is a key and namespace that the log has changed, or a timer.
type cell struct {
	id       []byte // key and namespace; for a timer its whole stored form
	keySize  int
	keyGroup int
	state    *State

	// The content is the base's own if keepsBase, followed by parts. In a map, parts override the base.
	// They are packed as bytes, since a log has millions and the collector would trace each.
	parts     []byte
	settled   int   // how many bytes of a map's parts are in order, with no key twice
	lost      error // why the content is not known
	keepsBase bool
	borrows   bool // a part stands for the base of some cell

	lendsBase bool // a merge has moved what the base holds for this cell to another
	inBase    bool // the base has rows for this cell
	done      bool
	base      []part // what it holds, once read, if that could not be passed on at once
}

// part is a value, a list element, a map entry, or all that the base holds for some cell.
type part struct {
	origin
	mapKey []byte
	value  []byte
	flags  Flags
}

// origin is empty for the removal of a map entry.
type origin struct {
	state  *State
	baseOf *cell
}

type partAt struct {
	prefix uint64 // the map key's first bytes, which settle most comparisons
	at     int
}

// A packed part starts with its place in origins, the sizes of its map key and its value, and its flags.
const partHead = 4 + 4 + 4 + 1

func newOverlay() *overlay {
	return &overlay{byID: map[string]*cell{}, unreadable: map[int]error{}, origins: make([]origin, 1)}
}

func (o *overlay) cell(state *State, keyGroup int, id []byte, keySize int) *cell {
	c := o.last
	if c == nil || string(c.id) != string(id) {
		c = o.byID[string(id)]
	}
	if c == nil {
		c = &cell{id: bytes.Clone(id), keySize: keySize, keyGroup: keyGroup, keepsBase: true}
		o.byID[string(id)], o.cells = c, append(o.cells, c)
	}
	c.state, o.last, o.sorted = state, c, nil
	return c
}

func (c *cell) clear() {
	c.keepsBase, c.borrows, c.parts, c.settled, c.lost = false, false, c.parts[:0], 0, nil
}

// pack appends a copy of a part.
func (o *overlay) pack(dst []byte, from origin, mapKey, value []byte, flags Flags) []byte {
	place := 0
	if from != (origin{}) {
		if o.origins[len(o.origins)-1] != from {
			o.origins = append(o.origins, from)
		}
		place = len(o.origins) - 1
	}
	le := binary.LittleEndian
	dst = slices.Grow(dst, partHead+len(mapKey)+len(value))
	dst = le.AppendUint32(le.AppendUint32(le.AppendUint32(dst, uint32(place)), uint32(len(mapKey))), uint32(len(value)))
	return append(append(append(dst, byte(flags)), mapKey...), value...)
}

// unpack sets p to the first of some packed parts, and returns the others.
func (o *overlay) unpack(packed []byte, p *part) []byte {
	keyEnd, end := partEnds(packed)
	p.origin, p.flags = o.origins[binary.LittleEndian.Uint32(packed)], Flags(packed[partHead-1])
	if p.mapKey, p.value = nil, packed[keyEnd:end:end]; p.state != nil && p.state.Kind == KindMap {
		p.mapKey = packed[partHead:keyEnd]
	}
	if p.flags&Null != 0 {
		p.value = nil
	}
	return packed[end:]
}

func partEnds(packed []byte) (keyEnd, end int) {
	keyEnd = partHead + int(binary.LittleEndian.Uint32(packed[4:]))
	return keyEnd, keyEnd + int(binary.LittleEndian.Uint32(packed[8:]))
}

func (c *cell) mapKeyAt(at int) []byte {
	keyEnd, _ := partEnds(c.parts[at:])
	return c.parts[at+partHead : at+keyEnd]
}

// put adds a change to a map. Overwritten entries are dropped in batches, which costs less than a hash table for each cell.
func (o *overlay) put(c *cell, from origin, mapKey, value []byte, flags Flags) {
	const smallestBatch = 1 << 10
	if c.parts, o.sorted = o.pack(c.parts, from, mapKey, value, flags), nil; len(c.parts) > 2*c.settled+smallestBatch {
		o.settle(c)
	}
}

// settle sorts a map's changes, and keeps the last for each map key.
func (o *overlay) settle(c *cell) {
	if o.sorted == c {
		return
	}
	o.sorted, o.order = c, o.order[:0]
	for at := 0; at < len(c.parts); {
		var prefix [8]byte
		copy(prefix[:], c.mapKeyAt(at))
		_, size := partEnds(c.parts[at:])
		o.order, at = append(o.order, partAt{binary.BigEndian.Uint64(prefix[:]), at}), at+size
	}
	if c.settled == len(c.parts) {
		return
	}
	slices.SortFunc(o.order, func(a, b partAt) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(c.mapKeyAt(a.at), c.mapKeyAt(b.at)), b.at-a.at)
	})
	o.order = slices.CompactFunc(o.order, func(a, b partAt) bool {
		return a.prefix == b.prefix && bytes.Equal(c.mapKeyAt(a.at), c.mapKeyAt(b.at))
	})
	o.scratch = o.scratch[:0]
	for i, kept := range o.order {
		_, size := partEnds(c.parts[kept.at:])
		o.order[i].at, o.scratch = len(o.scratch), append(o.scratch, c.parts[kept.at:][:size]...)
	}
	c.parts = append(c.parts[:0], o.scratch...)
	c.settled = len(c.parts)
}

// overrides reports whether the log has put or removed a map key.
func (o *overlay) overrides(c *cell, mapKey []byte) bool {
	o.settle(c)
	_, found := slices.BinarySearchFunc(o.order, mapKey, func(p partAt, key []byte) int { return bytes.Compare(c.mapKeyAt(p.at), key) })
	return found
}
