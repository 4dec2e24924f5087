package layout

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// The framing of a canonical key group: a state ID, then entries of a framed key and a framed
// value. If a key has stateChangeFlag in its first byte, the next ID or endOfGroup follows the value.
const (
	stateChangeFlag = 0x80
	endOfGroup      = 0xffff
)

type canonical struct {
	*groupStream
	prefixWidth int
}

func (c *canonical) Scan(ctx context.Context, request Request) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		c.eachGroup(ctx, request, yield, func(s *stream) groupReader {
			scan := &canonicalScan{canonical: c, splitter: newSplitter(request, yield)}
			return func(keyGroup int, e extent) (bool, *Fault) {
				r := s.open(e, c.Compressed)
				if !scan.group(r, keyGroup) {
					return false, nil
				}
				if r.ExpectEnd(); r.Failed() {
					return true, s.fault(scan.state, keyGroup, r.Err())
				}
				return true, nil
			}
		})
	}
}

type canonicalScan struct {
	*canonical
	splitter
	state *State
	large LargeValue

	smallKeys Entry
	keyReader wire.Reader
}

// group reads a key group, and returns false if the consumer stopped it. It reports damage by failing r.
func (c *canonicalScan) group(r *wire.Reader, keyGroup int) bool {
	c.state, c.entry.KeyGroup = nil, keyGroup
	for id := int(r.U16()); id != endOfGroup && !r.Failed(); id = int(r.U16()) {
		if id >= len(c.States) {
			r.Failf("state number %d is not among the header's %d", id, len(c.States))
			break
		}
		c.state = c.States[id]
		if !c.run(r, c.request.wants(c.state)) {
			return false
		}
	}
	return true
}

// run reads entries of one state, up to and including the one that carries the flag.
func (c *canonicalScan) run(r *wire.Reader, wanted bool) bool {
	folds := c.folder.folds(&c.request, c.state)
	foldsMap, sumsKeys := folds && c.state.Kind == KindMap, folds && c.state.VoidNamespace() && c.state.Kind != KindTimer
	c.entry.SumKeysUpTo = c.folder.folding.KeysUpTo
	for last := false; !last && !r.Failed(); {
		if c.entry.SumKeysUpTo > 0 && sumsKeys && !c.sumSmallKeys(r) {
			return false
		}
		key, value, size := nextEntry(r.Buffered())
		if size == 0 {
			var more bool
			if last, more = c.entryBeyondWindow(r, wanted); !more {
				return false
			}
			continue
		}
		if last = c.checkPrefix(r, key); wanted && !r.Failed() {
			if err := c.splitKey(c.state, key[c.prefixWidth:]); err != nil {
				r.Fail(err)
				break
			}
			if e := &c.entry; foldsMap && !last && e.MapKey != nil {
				data, head := r.Buffered(), key[:len(key)-len(e.MapKey)]
				if rows, bytes, stored := c.folder.folding.stepEntries(&c.reader, data, head); rows > 0 {
					if e.fold(rows, bytes, data[:stored], framing{head: len(head)}); !e.yieldFolded(c.yield) {
						return false
					}
					r.Advance(stored)
					continue
				}
			}
			if more, err := c.yieldValue(value); err != nil {
				r.Fail(err)
			} else if !more {
				return false
			}
		}
		r.Skip(size)
	}
	return true
}

// nextEntry returns size 0 unless a whole entry is at hand.
func nextEntry(data []byte) (key, value []byte, size int) {
	if len(data) < 8 {
		return nil, nil, 0
	}
	keyEnd := 4 + uint64(binary.BigEndian.Uint32(data))
	if keyEnd+4 > uint64(len(data)) {
		return nil, nil, 0
	}
	end := keyEnd + 4 + uint64(binary.BigEndian.Uint32(data[keyEnd:]))
	if end > uint64(len(data)) {
		return nil, nil, 0
	}
	return data[4:keyEnd], data[keyEnd+4 : end], int(end)
}

// checkPrefix fails r unless key starts with the current group, and returns the key's flag.
func (c *canonicalScan) checkPrefix(r *wire.Reader, key []byte) (flagged bool) {
	if len(key) < c.prefixWidth {
		r.Failf("a key is shorter than its key group prefix")
		return true
	}
	stored := int(key[0] &^ stateChangeFlag)
	if c.prefixWidth == 2 {
		stored = stored<<8 | int(key[1])
	}
	if stored != c.entry.KeyGroup {
		r.Failf("a key has the prefix of key group %d", stored)
	}
	return key[0]&stateChangeFlag != 0
}

// entryBeyondWindow reads an entry that is not all at hand. A large value is held in memory only if it has to be.
func (c *canonicalScan) entryBeyondWindow(r *wire.Reader, wanted bool) (last, more bool) {
	key := r.Framed()
	if last = c.checkPrefix(r, key); wanted && !r.Failed() {
		if err := c.splitKey(c.state, key[c.prefixWidth:]); err != nil {
			r.Fail(err)
		}
		c.keepMapKey()
	}
	size := r.Count(1)
	switch isList := c.state.Kind == KindList && !c.request.WholeLists; {
	case !wanted || r.Failed():
		r.Skip(size)
		return last, true
	case isList:
		outer := r.SetEnd(r.Offset() + int64(size))
		more = c.yieldElements(r)
		r.SetEnd(outer)
		return last, more
	case c.request.OmitLarge && size > windowSize:
		return last, c.yieldLarge(r, size)
	}
	value := r.Bytes(size)
	if r.Failed() {
		return last, true
	}
	more, err := c.yieldValue(value)
	if err != nil {
		r.Fail(err)
	}
	return last, more
}
