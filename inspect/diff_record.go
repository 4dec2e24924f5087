package inspect

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/savepoint"
)

// record is a row, reduced to what a comparison needs. Its slices are borrowed.
type record struct {
	// identity is equal for the rows that stand for each other; see parseIdentity.
	identity, value []byte
	// run is set if the record stands for several rows of a key. Its value is their stored bytes.
	run *layout.Run
	recordFacts
}

// recordFacts has no more than four fields, so that it is copied in registers.
type recordFacts struct {
	lastAccess int64
	size, form uint32
	recordMarks
}

type recordMarks struct {
	keyGroup uint16
	unsplit  bool
	digested bool // see valueFiles
}

// The identity of a run or bundle ends in a position that no row has.
const (
	runPosition     = -1
	bundlePosition  = -2
	runPositionSize = 1
)

// recordSource gives its records to visit, and can do so again.
type recordSource func(ctx context.Context, visit func(*record) error) error

// identity is a record's identity, taken apart.
type identity struct {
	pair           int
	key, namespace []byte
	// position is a timer's timestamp, an index in a keyed list, or the rank of a broadcast copy.
	position int64
	// rest is a map key or, where elements have no place of their own, the value.
	rest []byte
}

// parseIdentity also takes an identity that ends behind its key.
func parseIdentity(data []byte) (id identity) {
	var key int
	id.pair, key, id.key = identityKey(data)
	if data = data[key:]; len(data) > 0 {
		size, n := binary.Uvarint(data)
		id.namespace, data = data[n:][:size], data[n+int(size):]
		id.position, n = binary.Varint(data)
		id.rest = data[n:]
	}
	return id
}

func appendIdentityKey(dst []byte, pair *statePair, key []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(pair.index)), uint64(len(key))), key...)
}

func identityKey(data []byte) (pair, end int, key []byte) {
	index, n := binary.Uvarint(data)
	size, m := binary.Uvarint(data[n:])
	end = n + m + int(size)
	return int(index), end, data[n+m : end]
}

// unplaced is true of the kinds whose elements may move between subtasks, and so are known by their values alone.
func unplaced(kind savepoint.Kind) bool {
	return kind == savepoint.KindOperatorList || kind == savepoint.KindOperatorUnion || kind == savepoint.KindRaw
}

// recorder turns one split's rows into records.
type recorder struct {
	record
	normal normalizer
	text   []byte
	folded layout.Run
	err    error
}

func (u *unitJoin) hasRuns(pair *statePair) bool { return pair.folds || pair.bundles && u.bundles }

func (u *unitJoin) folding(f *form) layout.Folding {
	switch {
	case f == nil || !u.hasRuns(f.pair):
		return layout.Folding{Off: true}
	case f.pair.bundles && u.bundles:
		return layout.Folding{KeysUpTo: largestBundledKey, Key: joinsBundle}
	}
	return layout.Folding{}
}

func (u *unitJoin) sourceOf(split savepoint.Split, side int) recordSource {
	folding := func(state *savepoint.State) layout.Folding { return u.folding(u.formOf[side][state]) }
	return func(ctx context.Context, visit func(*record) error) error {
		var r recorder
		var state *savepoint.State
		var f *form
		for row, err := range split.StoredRows(ctx, folding) {
			if err != nil {
				if err = u.hidden[side].absorb(err); err != nil {
					return err
				}
				continue
			}
			if row.State != state {
				state, f = row.State, u.formOf[side][row.State]
			}
			if f == nil { // The bytes of hidden rows.
				continue
			}
			position, counts := f.pair.position(row, side)
			if !counts {
				continue
			}
			if err := r.load(row, f, position); err != nil {
				return err
			}
			if row.Stored().Large != nil && !r.loadLarge(row, side, &u.files) {
				continue // The scan says why.
			}
			if err := visit(&r.record); err != nil {
				return err
			}
		}
		return nil
	}
}

// position is false for a row of a broadcast copy that repeats an earlier one.
func (p *statePair) position(row *savepoint.Row, side int) (position int64, counts bool) {
	switch p.Kind {
	case savepoint.KindTimer:
		return row.Timestamp()
	case savepoint.KindList:
		return int64(row.Index), true
	case savepoint.KindBroadcast:
		position, counts = p.copyRanks[side][row.Subtask]
		return position, counts
	}
	return 0, true
}

// normalized gives a part as normal JSON, and keeps any failure for load.
func (r *recorder) normalized(row *savepoint.Row, p savepoint.Part) []byte {
	decoded, err := row.Decode(p)
	r.text, r.err = r.normal.append(r.text[:0], decoded), errors.Join(r.err, err)
	return r.text
}

func (r *recorder) load(row *savepoint.Row, f *form, position int64) error {
	part := func(p savepoint.Part) []byte {
		if f.pair.normalized[p] {
			return r.normalized(row, p)
		}
		return row.Bytes(p)
	}
	e, key := row.Stored(), part(savepoint.PartKey)
	if r.run, r.value = nil, nil; e.Flags&layout.FoldedRows != 0 {
		e.FoldedRun(&r.folded)
		if r.run, r.value, position = &r.folded, r.folded.Data, runPosition; r.run.IsBundle() {
			key, position = e.FirstKey, bundlePosition
		}
	}
	id := appendIdentityKey(r.identity[:0], f.pair, key)
	if f.state.Namespace == nil {
		id = append(id, 0)
	} else {
		namespace := part(savepoint.PartNamespace)
		id = append(binary.AppendUvarint(id, uint64(len(namespace))), namespace...)
	}
	switch id = binary.AppendVarint(id, position); {
	case r.run != nil || f.state.Value == nil:
	case unplaced(f.pair.Kind):
		id = append(id, part(savepoint.PartValue)...)
	default:
		if r.value = row.Bytes(savepoint.PartValue); f.state.MapKey != nil {
			id = append(id, part(savepoint.PartMapKey)...)
		}
	}
	lastAccess, _ := row.LastAccess()
	r.identity, r.recordFacts = id, recordFacts{lastAccess, uint32(row.Size()), uint32(f.index), recordMarks{keyGroup: uint16(row.KeyGroup), unsplit: row.Unsplit()}}
	return r.err
}

// loadLarge gives the record the value that load saw only the start of. It is false if that is not all there.
func (r *recorder) loadLarge(row *savepoint.Row, side int, files *valueFiles) bool {
	e := row.Stored()
	if r.digested = worthDigesting(e.Large); r.digested {
		r.text = files.appendDigest(r.text[:0], side, e.Large, len(e.Value)-len(r.value))
		r.value = r.text
		return !e.Large.Reader.Failed()
	}
	whole := e.LoadLarge()
	r.value = row.Bytes(savepoint.PartValue)
	return whole
}

// hiddenRows remembers where one side of a unit has rows out of reach. A row there that only the other side shows may well be in both.
type hiddenRows struct {
	aligned bool
	mu      sync.Mutex
	places  map[hiddenPlace]bool
	errors  map[string]error // by place, since a source may be read twice
}

type hiddenPlace struct {
	state    string // empty for the timers of a raw keyed handle
	keyGroup int
}

func (h *hiddenRows) place(state string, keyGroup int) hiddenPlace {
	if !h.aligned {
		keyGroup = 0
	}
	return hiddenPlace{state, keyGroup}
}

func (h *hiddenRows) absorb(err error) error {
	failure, ok := errors.AsType[*savepoint.ReadError](err)
	if !ok || failure.Hidden == nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.places == nil {
		h.places, h.errors = map[hiddenPlace]bool{}, map[string]error{}
	}
	h.errors[failure.Where()] = err
	for _, state := range append([]string{failure.State}, failure.Hidden.States...) {
		h.places[h.place(state, failure.KeyGroup)] = true
	}
	return nil
}

// mayHold is for use once the side has been read.
func (h *hiddenRows) mayHold(pair *statePair, keyGroup uint16) bool {
	return h.places != nil && (h.places[h.place(pair.State, int(keyGroup))] || pair.Kind == savepoint.KindTimer && h.places[h.place("", int(keyGroup))])
}
