package layout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
)

// Batch frames entries as a canonical savepoint does, and hands them on in the order of their key
// groups. Within a group they keep their order, so the rows of a key stay together.
type Batch struct {
	// Flush is called when the batch is full, and must Drain it.
	Flush func() error
	// Indexed stores each list element as an entry of its own, with its index behind the key.
	Indexed bool

	limit, prefixWidth int
	data               []byte
	segments, sorted   []segment
	counts             []int32 // by key group

	// The last entry: its key up to the map key, the last one's before it, and where its value's length is.
	head, oldHead []byte
	at            place
	state         *State
	run           uint64
	lengthAt      int
	scratch       [2]byte
	overflow      overflow // the rest of the last entry, if that is too long for the batch
}

type place struct{ group, state uint16 }

// segment is a run of entries of one state in one key group.
type segment struct {
	place
	start, lastKey, end uint32
}

const (
	segmentSize = 16
	// IndexSize is what an Indexed batch adds to the key of a list element.
	IndexSize = 4
)

var errValueTooLarge = errors.New("a value or list is over 2 GiB, which Flink cannot read from a canonical savepoint")

// Reset empties the batch, and sets it up to hold about limit bytes for an operator.
func (b *Batch) Reset(limit, maxParallelism int) {
	b.limit, b.prefixWidth = limit, keygroup.PrefixWidth(maxParallelism)
	b.counts = slices.Grow(b.counts[:0], maxParallelism+1)[:maxParallelism+1]
	b.data, b.segments, b.state = b.data[:0], b.segments[:0], nil
	b.overflow.discard()
}

// Size is about how many bytes Drain would write.
func (b *Batch) Size() int { return len(b.data) + b.overflow.size }

// Break must be called between the entries of two scans, whose runs have nothing to do with each other.
func (b *Batch) Break() { b.state = nil }

// Add appends an entry of the state with this ID. The elements of one list must follow each other.
// The entry may stand for the folded rows of a canonical or RocksDB source; Indexed, those share the first one's index.
func (b *Batch) Add(keyGroup, stateID int, e *Entry) error {
	kind := e.State.Kind
	sameKey := e.State == b.state && e.Run == b.run && kind != KindTimer
	if !sameKey {
		b.head, b.oldHead = b.appendHead(b.oldHead[:0], keyGroup, e), b.head
		sameKey = kind == KindList && e.State == b.state && bytes.Equal(b.head, b.oldHead)
		b.state, b.run, b.at = e.State, e.Run, place{uint16(keyGroup), uint16(stateID)}
	}
	switch {
	case kind == KindList:
		return b.addToList(e, sameKey)
	case kind == KindTimer:
		return b.add(nil, nil, nil)
	case e.Flags&FoldedRows != 0:
		return b.addMapEntries(e)
	}
	var mapKey, flag []byte
	if kind == KindMap {
		mapKey, flag = e.MapKey, nullFlags[e.Flags&Null]
	}
	if e.Large != nil || len(e.Value) > b.limit {
		return b.addLarge(mapKey, flag, e)
	}
	return b.add(mapKey, flag, e.Value)
}

var nullFlags = [...][]byte{0: {0}, Null: {1}}

func (b *Batch) addToList(e *Entry, sameKey bool) error {
	elements := e.Value
	if e.Flags&FoldedRows != 0 {
		elements = e.stored[min(e.Index, 1):] // All but a list's first come with their delimiter.
	}
	switch {
	case b.Indexed:
		return b.add(binary.BigEndian.AppendUint32(make([]byte, 0, IndexSize), uint32(e.Index)), nil, elements)
	case sameKey:
		return b.AddElement(elements)
	}
	return b.add(nil, nil, elements)
}

// addMapEntries adds folded canonical entries, which differ from ours in their key group prefix. The bytes
// must be those that single entries would give, since how much is folded depends on how the source arrives.
func (b *Batch) addMapEntries(e *Entry) error {
	oldWidth := e.framing.head - len(e.Head)
	for rest := e.stored; len(rest) > 0; {
		key, value, size := nextEntry(rest)
		stored := rest[:size]
		if rest = rest[size:]; mapValue(value) == nil {
			if err := b.add(key[e.framing.head:], nullFlags[Null], nil); err != nil {
				return err
			}
			continue
		}
		entry, err := b.extend(size - oldWidth + b.prefixWidth)
		if err != nil {
			return err
		}
		binary.BigEndian.PutUint32(entry, uint32(len(key)-oldWidth+b.prefixWidth))
		entry[4], entry[3+b.prefixWidth] = b.head[0], b.head[b.prefixWidth-1]
		copy(entry[4+b.prefixWidth:], stored[4+oldWidth:])
	}
	return nil
}

// addLarge flushes at once, and so need not copy a value that would not fit. If its reader fails, the scan reports that.
func (b *Batch) addLarge(keyTail, flag []byte, e *Entry) error {
	var value *wire.Reader
	if e.Large == nil {
		value = wire.NewReader(e.Value)
	} else if value = e.Large.Reader; value.Remaining() <= int64(b.limit) {
		return b.add(keyTail, flag, value.Rest())
	}
	size := int64(len(flag)) + value.Remaining()
	if size > math.MaxInt32 {
		return errValueTooLarge
	}
	if err := b.add(keyTail, flag, nil); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(b.data[b.lengthAt:], uint32(size))
	b.overflow.borrow(value)
	return b.Flush()
}

// AddFramed appends an entry whose key, prefix included, and value are already canonical.
func (b *Batch) AddFramed(keyGroup, stateID int, key, value []byte) error {
	b.head, b.state, b.at = append(b.head[:0], key...), nil, place{uint16(keyGroup), uint16(stateID)}
	return b.add(nil, nil, value)
}

// AddElement extends the last entry, which is a list.
func (b *Batch) AddElement(element []byte) error {
	size := b.Size() - b.lengthAt - 4 + 1 + len(element)
	if size > math.MaxInt32 {
		return errValueTooLarge
	}
	binary.BigEndian.PutUint32(b.data[b.lengthAt:], uint32(size))
	if b.overflow.size > 0 || size > longestHeldList {
		return b.overflow.add(element)
	}
	b.data = append(append(b.data, listDelimiter), element...)
	b.segments[len(b.segments)-1].end = uint32(len(b.data))
	return nil
}

func (b *Batch) appendHead(head []byte, keyGroup int, e *Entry) []byte {
	if b.prefixWidth == 2 {
		head = append(head, byte(keyGroup>>8))
	}
	if head = append(head, byte(keyGroup)); e.State.Kind == KindTimer {
		head = binary.BigEndian.AppendUint64(head, uint64(e.Timestamp)^signBit)
	}
	switch suffixes, certain := e.State.LengthSuffixes(); {
	case e.Flags&UnsplitKey != 0:
		return append(head, e.Key...)
	case !certain && e.Head != nil:
		return append(head, e.Head...)
	case suffixes:
		head = AppendLengthSuffix(append(head, e.Key...), len(e.Key))
		return AppendLengthSuffix(append(head, e.Namespace...), len(e.Namespace))
	}
	return append(append(head, e.Key...), e.Namespace...)
}

func (b *Batch) add(keyTail, flag, value []byte) error {
	keySize, valueSize := len(b.head)+len(keyTail), len(flag)+len(value)
	entry, err := b.extend(8 + keySize + valueSize)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(entry, uint32(keySize))
	copy(entry[4+copy(entry[4:], b.head):], keyTail)
	entry = entry[4+keySize:]
	binary.BigEndian.PutUint32(entry, uint32(valueSize))
	if len(flag) > 0 {
		entry[4] = flag[0]
	}
	copy(entry[4+len(flag):], value)
	b.lengthAt = len(b.data) - len(entry)
	return nil
}

// extend returns the room for one more entry.
func (b *Batch) extend(size int) ([]byte, error) {
	if len(b.data)+size > cap(b.data) || b.fullWith(size) {
		if err := b.makeRoom(size); err != nil {
			return nil, err
		}
	}
	start := len(b.data)
	b.data = b.data[:start+size]
	if n := len(b.segments); n == 0 || b.segments[n-1].place != b.at {
		b.segments = append(b.segments, segment{place: b.at, start: uint32(start)})
	}
	last := &b.segments[len(b.segments)-1]
	last.lastKey, last.end = uint32(start+4), uint32(start+size)
	return b.data[start:], nil
}

// fullWith reports whether size more bytes would be too many. Nothing can follow a list that has overflowed.
func (b *Batch) fullWith(size int) bool {
	return b.overflow.size > 0 || len(b.data)+size+2*segmentSize*len(b.segments) > b.limit
}

func (b *Batch) makeRoom(size int) error {
	if size > math.MaxInt32 {
		return errValueTooLarge
	}
	if len(b.data) > 0 && b.fullWith(size) {
		if err := b.Flush(); err != nil {
			return err
		}
	}
	if need := len(b.data) + size; need > cap(b.data) {
		const leap = 16 // Few steps leave little garbage, and a small state still takes little memory.
		b.data = append(make([]byte, 0, max(need, min(leap*need, b.limit))), b.data...)
	}
	return nil
}
