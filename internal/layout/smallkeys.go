package layout

import (
	"math"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// sumSmallKeys yields one entry for the keys at hand that are no larger than the consumer's Entry.SumKeysUpTo,
// or several if its [Folding.Key] divides them. It returns false if that stopped the scan.
func (c *canonicalScan) sumSmallKeys(r *wire.Reader) bool {
	if key, _, _ := nextEntry(r.Buffered()); c.state.Kind == KindMap && c.continues(key, c.head) {
		return true
	}
	for divided := true; divided; {
		if divided = c.bundle(r.Buffered()); c.smallKeys.Keys == 0 {
			break
		}
		if r.Advance(len(c.smallKeys.stored)); !c.yield(&c.smallKeys, nil) {
			return false
		}
	}
	return true
}

// bundle sets smallKeys, and reports whether [Folding.Key] ended it. It takes only whole and sound keys;
// all else, damage included, is left to the usual path.
func (c *canonicalScan) bundle(data []byte) (divided bool) {
	f, e, limit, kind := &c.folder.folding, &c.smallKeys, c.entry.SumKeysUpTo, c.state.Kind
	keyType, width, group := c.state.Key, c.prefixWidth, c.entry.KeyGroup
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
		if f.Key != nil {
			own := key[width : headEnd-voidNamespaceSize]
			if divided = !f.Key(own, group, keys == 0); divided {
				break
			}
			if keys == 0 {
				e.FirstKey = own
			}
		}
		keyRows, keyBytes := 1, headEnd-width+len(value)
		switch kind {
		case KindList:
			keyRows, keyBytes = c.measureList(value)
			keyBytes += headEnd - width
		case KindMap:
			keyRows, keyBytes, size = c.measureMap(data[stored:], key[:headEnd])
			keyBytes += keyRows * (headEnd - width)
		default:
			if f.Value != nil && !f.Value.Passes(&c.reader, value) {
				keyRows = 0
			}
		}
		if keyRows == 0 || keyBytes > limit {
			break
		}
		keys, rows, bytes, stored = keys+1, rows+keyRows, bytes+keyBytes, stored+size
	}
	e.fold(rows, bytes, data[:stored], framing{prefixWidth: width})
	e.State, e.KeyGroup, e.Keys = c.state, group, keys
	return divided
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
