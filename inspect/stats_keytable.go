package inspect

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"sync"

	"github.com/stateinspect/stateinspect/internal/spill"
)

// keyTable sums rows and bytes by key. When it outgrows its budget it hands its sums to a sorter.
type keyTable struct {
	*keySpace // taken at the first key, and given back when the table is drained
	budget    int64
	overflow  *spill.Sorter
}

// keySpace keeps a key beside its sums, and part of its hash in its slot, so that a lookup misses the cache at most twice.
type keySpace struct {
	slots   []keySlot // a power of two of them
	taken   []uint32  // which, in the order of their records
	records []byte    // rows, bytes, the key's length and the key
}

type keySlot struct {
	hash   uint32
	record uint32 // where the key starts; 0 in an empty slot
}

const keyRecordHead = 8 + 8 + 4

var (
	keySpaces = sync.Pool{New: func() any { return &keySpace{slots: make([]keySlot, 64)} }}
	keySeed   = maphash.MakeSeed()
)

func newKeyTable(budget int64) *keyTable {
	const addressable = 4 << 30
	return &keyTable{budget: min(budget, addressable)}
}

func (t *keyTable) add(part keyTotal) error {
	if t.keySpace == nil {
		t.keySpace = keySpaces.Get().(*keySpace)
	}
	s, le, key, rows, bytes := t.keySpace, binary.LittleEndian, part.key, part.rows, part.bytes
	hash, mask := uint32(maphash.Bytes(keySeed, key)), uint32(len(s.slots)-1)
	at := hash & mask
	for ; s.slots[at].record != 0; at = (at + 1) & mask {
		if slot := s.slots[at]; slot.hash == hash && string(s.key(slot)) == string(key) {
			sums := s.sums(slot)
			le.PutUint64(sums, le.Uint64(sums)+uint64(rows))
			le.PutUint64(sums[8:], le.Uint64(sums[8:])+uint64(bytes))
			return nil
		}
	}
	s.records = le.AppendUint32(le.AppendUint64(le.AppendUint64(s.records, uint64(rows)), uint64(bytes)), uint32(len(key)))
	s.slots[at], s.taken = keySlot{hash, uint32(len(s.records))}, append(s.taken, at)
	s.records = append(s.records, key...)

	const slotBytesPerKey = 36
	if int64(len(s.records)+slotBytesPerKey*len(s.taken)) > t.budget/4 {
		return t.spill()
	}
	if 2*len(s.taken) > len(s.slots) {
		s.grow()
	}
	return nil
}

func (s *keySpace) key(slot keySlot) []byte {
	return s.records[slot.record:][:binary.LittleEndian.Uint32(s.records[slot.record-4:])]
}

func (s *keySpace) sums(slot keySlot) []byte { return s.records[slot.record-keyRecordHead:][:16] }

func (s *keySpace) grow() {
	old := s.slots
	s.slots = make([]keySlot, 2*len(old))
	mask := uint32(len(s.slots) - 1)
	for i, from := range s.taken {
		at := old[from].hash & mask
		for s.slots[at].record != 0 {
			at = (at + 1) & mask
		}
		s.slots[at], s.taken[i] = old[from], at
	}
}

func totalOf(key, sums []byte) keyTotal {
	return keyTotal{key: key, rows: int64(binary.LittleEndian.Uint64(sums)), bytes: int64(binary.LittleEndian.Uint64(sums[8:]))}
}

// giveBack empties the space, in time that follows its keys rather than its size.
func (t *keyTable) giveBack() {
	if t.keySpace == nil {
		return
	}
	for _, at := range t.taken {
		t.slots[at] = keySlot{}
	}
	t.taken, t.records = t.taken[:0], t.records[:0]
	keySpaces.Put(t.keySpace)
	t.keySpace = nil
}

func (t *keyTable) spill() error {
	if t.overflow == nil {
		t.overflow = spill.NewSorter(t.budget / 2)
	}
	for _, at := range t.taken {
		if err := t.overflow.Add(t.key(t.slots[at]), t.sums(t.slots[at])); err != nil {
			return err
		}
	}
	t.giveBack()
	return nil
}

// drain gives each key's total to count, and empties the table.
func (t *keyTable) drain(count func(keyTotal)) error {
	defer t.release()
	if t.keySpace != nil && t.overflow == nil {
		for _, at := range t.taken {
			count(totalOf(t.key(t.slots[at]), t.sums(t.slots[at])))
		}
	}
	if t.overflow == nil {
		return nil
	}
	if t.keySpace != nil {
		if err := t.spill(); err != nil {
			return err
		}
	}
	var total keyTotal
	for record, err := range t.overflow.Sorted() {
		if err != nil {
			return err
		}
		if total.rows > 0 && !bytes.Equal(record.Key, total.key) {
			count(total)
			total.rows, total.bytes = 0, 0
		}
		part := totalOf(record.Key, record.Value)
		total.key, total.rows, total.bytes = append(total.key[:0], part.key...), total.rows+part.rows, total.bytes+part.bytes
	}
	count(total)
	return nil
}

// release frees what the table holds. It is safe on nil.
func (t *keyTable) release() {
	if t == nil {
		return
	}
	if t.giveBack(); t.overflow != nil {
		t.overflow.Close()
		t.overflow = nil
	}
}
