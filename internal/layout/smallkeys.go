package layout

import (
	"math"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// sumSmallKeys yields one entry for the keys at hand that are no larger than the consumer's
// Entry.SumKeysUpTo, and returns false if that stopped the scan. It takes only whole and sound keys;
// all else, damage included, is left to the usual path.
func (c *canonicalScan) sumSmallKeys(r *wire.Reader) bool {
	data, limit, kind := r.Buffered(), c.entry.SumKeysUpTo, c.state.Kind
	keyType, width, group := c.state.Key, c.prefixWidth, c.entry.KeyGroup
	if key, _, _ := nextEntry(data); kind == KindMap && c.continues(key, c.head) {
		return true
	}
	var keys, rows, bytes, stored int
	c.keyReader.Reset(data)
	for {
		key, value, size := nextEntry(data[stored:])
		if len(key) <= width || width == 1 && int(key[0]) != group || width == 2 && int(key[0])<<8|int(key[1]) != group {
			break // The flag on a state's last key also ends up here.
		}
		c.keyReader.Advance(stored + 4 + width - int(c.keyReader.Offset()))
		keyType.Decode(&c.keyReader, nil)
		headEnd := int(c.keyReader.Offset()) - stored - 4 + voidNamespaceSize
		if c.keyReader.Failed() || headEnd > len(key) || (headEnd < len(key)) != (kind == KindMap) {
			break
		}
		keyRows, keyBytes := 1, headEnd-width+len(value)
		switch kind {
		case KindList:
			keyRows, keyBytes = c.measureList(value)
			keyBytes += headEnd - width
		case KindMap:
			keyRows, keyBytes, size = c.measureMap(data[stored:], key[:headEnd])
			keyBytes += keyRows * (headEnd - width)
		}
		if keyRows == 0 || keyBytes > limit {
			break
		}
		keys, rows, bytes, stored = keys+1, rows+keyRows, bytes+keyBytes, stored+size
	}
	if keys == 0 {
		return true
	}
	r.Advance(stored)
	c.smallKeys = Entry{State: c.state, KeyGroup: group, Flags: FoldedRows, Keys: keys, Folded: rows - 1, Omitted: bytes}
	return c.yield(&c.smallKeys, nil)
}

const voidNamespaceSize = 1

// measureList returns no rows unless the elements fill the list.
func (c *canonicalScan) measureList(list []byte) (rows, bytes int) {
	c.reader.Reset(list)
	rows, bytes, stored := c.folder.folding.stepValues(&c.reader, true, 0, math.MaxInt, len(list), len(list))
	if stored != len(list) {
		return 0, 0
	}
	return rows, bytes
}

// measureMap returns no rows unless another key's entry is seen to follow the map.
func (c *canonicalScan) measureMap(data, head []byte) (rows, bytes, stored int) {
	rows, bytes, stored = c.folder.folding.stepEntries(&c.reader, data, head)
	if next, _, _ := nextEntry(data[stored:]); c.continues(next, head[c.prefixWidth:]) {
		return 0, 0, 0
	}
	return rows, bytes, stored
}

// continues reports whether a stored key, which is nil if not at hand, may belong to the map that has this head.
func (c *canonicalScan) continues(key, head []byte) bool {
	if len(key) <= c.prefixWidth {
		return true
	}
	key = key[c.prefixWidth:]
	return len(key) >= len(head) && string(key[:len(head)]) == string(head)
}
