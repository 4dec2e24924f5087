package inspect

import (
	"hash/maphash"
	"math/bits"

	"github.com/stateinspect/stateinspect/internal/layout"
)

// recordTable holds the old records of a unit, until the new ones have been matched with them.
type recordTable struct {
	arena    []byte
	entries  []tableEntry
	runs     []layout.Run
	borrowed []byte // the value of the last entry, if that is not in the arena
	// slots holds half a hash and one more than an index. It is built at the first search, which equal sides never need.
	slots   []uint64
	indexed bool
	next    int // the entry behind the last match
	lent    record
}

type tableEntry struct {
	recordFacts
	start                   int
	run                     int32 // one more than an index, or 0
	identitySize, valueSize uint32
	// unmatched counts the equal records that this one stands for.
	unmatched int64
}

func (t *recordTable) reset() {
	t.arena, t.entries, t.indexed, t.next = t.arena[:0], t.entries[:0], false, 0
	t.runs, t.borrowed = t.runs[:0], nil
}

func (t *recordTable) size() int64 {
	const perEntry, perRun = 56 + 16, 80
	return int64(len(t.arena) + perEntry*len(t.entries) + perRun*len(t.runs))
}

func (t *recordTable) identity(e *tableEntry) []byte { return t.arena[e.start:][:e.identitySize] }

// record is valid until its next call.
func (t *recordTable) record(e *tableEntry) *record {
	r := &t.lent
	if r.identity, r.run, r.recordFacts = t.identity(e), nil, e.recordFacts; e.run > 0 {
		r.run = &t.runs[e.run-1]
	}
	if r.value = t.borrowed; r.value == nil || e != &t.entries[len(t.entries)-1] {
		r.value = t.arena[e.start+int(e.identitySize):][:e.valueSize]
	}
	return r
}

func (t *recordTable) eachUnmatched(visit func(*record) error) error {
	for i := range t.entries {
		for e := &t.entries[i]; e.unmatched > 0; e.unmatched-- {
			if err := visit(t.record(e)); err != nil {
				return err
			}
		}
	}
	return nil
}

// add folds adjacent equal rows into one, so that a table can always be made to fit by dividing its records by hash.
// After a record whose value it only borrows, it takes no other.
func (t *recordTable) add(r *record, borrow bool) {
	if n := len(t.entries); n > 0 && r.run == nil && string(t.identity(&t.entries[n-1])) == string(r.identity) {
		t.entries[n-1].unmatched++
		return
	}
	t.entries = append(t.entries, tableEntry{})
	e, value := &t.entries[len(t.entries)-1], r.value
	e.recordFacts, e.start, e.identitySize, e.valueSize, e.unmatched = r.recordFacts, len(t.arena), uint32(len(r.identity)), uint32(len(value)), 1
	if t.arena = append(t.arena, r.identity...); borrow {
		t.borrowed = value
	} else {
		t.arena = append(t.arena, value...)
		value = t.arena[len(t.arena)-len(value):]
	}
	if r.run != nil {
		t.runs = append(t.runs, *r.run)
		t.runs[len(t.runs)-1].Data, e.run = value, int32(len(t.runs))
	}
}

// take matches a new record with an old one, or returns nil.
func (t *recordTable) take(identity []byte) *tableEntry {
	e := t.seek(identity)
	if e != nil {
		t.use(e)
	}
	return e
}

// use marks the entry that seek has found as matched.
func (t *recordTable) use(e *tableEntry) {
	e.unmatched--
	t.next++
}

// seek finds an unmatched entry just behind the last match, where it most often is, or else anywhere.
func (t *recordTable) seek(identity []byte) *tableEntry {
	const near = 4
	for i := t.next; i < min(t.next+near, len(t.entries)); i++ {
		e := &t.entries[i]
		if e.unmatched > 0 && string(t.identity(e)) == string(identity) {
			t.next = i
			return e
		}
		if t.indexed && len(t.runs) == 0 { // The index has one run of each key, but every row.
			break
		}
	}
	if !t.indexed {
		t.index()
	}
	i := int(uint32(*t.find(maphash.Bytes(keySeed, identity), identity))) - 1
	if i < 0 || t.entries[i].unmatched == 0 {
		return nil
	}
	t.next = i
	return &t.entries[i]
}

// index leaves out the records that are already matched, and folds equal rows.
func (t *recordTable) index() {
	size := 1 << bits.Len(uint(len(t.entries)*3/2))
	t.slots, t.indexed = append(t.slots[:0], make([]uint64, size)...), true
	for i := range t.entries {
		e := &t.entries[i]
		if e.unmatched == 0 {
			continue
		}
		identity := t.identity(e)
		hash := maphash.Bytes(keySeed, identity)
		if slot := t.find(hash, identity); *slot == 0 {
			*slot = hash&^(1<<32-1) | uint64(i+1)
		} else if e.run == 0 {
			t.entries[uint32(*slot)-1].unmatched += e.unmatched
			e.unmatched = 0
		}
	}
}

// find returns the identity's slot, or the empty one where it belongs.
func (t *recordTable) find(hash uint64, identity []byte) *uint64 {
	for at := hash; ; at++ {
		slot := &t.slots[at&uint64(len(t.slots)-1)]
		if *slot == 0 || *slot>>32 == hash>>32 && string(t.identity(&t.entries[uint32(*slot)-1])) == string(identity) {
			return slot
		}
	}
}
