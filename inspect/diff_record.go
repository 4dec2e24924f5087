package inspect

import (
	"context"
	"encoding/binary"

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
	digested bool // see largeValues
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
