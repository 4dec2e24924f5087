package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// listDelimiter joins the elements of a list in canonical and RocksDB values.
const listDelimiter = ','

// signBit is flipped in a timer's stored timestamp, so that the bytes sort by time.
const signBit = 1 << 63

// splitter turns the keys and values that canonical savepoints and RocksDB share into entries.
// Set entry.KeyGroup, call splitKey and then yieldValue.
type splitter struct {
	request Request
	yield   func(*Entry, error) bool
	entry   Entry

	folder folder
	reader wire.Reader
	head   []byte // a copy of the current key and namespace, as stored
	mapKey []byte
}

func newSplitter(request Request, yield func(*Entry, error) bool) splitter {
	return splitter{request: request, yield: yield, head: newHead()}
}

// newHead has room to spare, which lets a short key be checked and copied as one block.
func newHead() []byte { return make([]byte, 0, 4*wire.ShortText) }

// splitKey takes a key without its key group prefix. The entry borrows only its map key from it.
func (s *splitter) splitKey(state *State, key []byte) error {
	e := &s.entry
	// A serializer's bytes mark their own end, so a map entry that starts like the last has the same key.
	if n := len(s.head); state == e.State && state.Kind == KindMap && n < len(key) && e.Flags&UnsplitKey == 0 && string(key[:n]) == string(s.head) {
		e.MapKey, e.Flags = key[n:], 0
		return nil
	}
	e.State, e.Index, e.Flags, e.MapKey = state, 0, 0, nil
	e.Run++
	if state.Kind == KindTimer {
		if len(key) < 8 {
			return errors.New("a timer is shorter than its timestamp")
		}
		e.Timestamp, key = int64(binary.BigEndian.Uint64(key)^signBit), key[8:]
	}
	at, err := s.findBorders(state, key)
	if err != nil {
		s.head, e.Flags = append(s.head[:0], key...), UnsplitKey
		if e.Head, e.Key, e.Namespace = s.head, s.head, nil; errors.Is(err, serde.ErrOpaque) {
			return nil
		}
		return fmt.Errorf("a key does not decode: %w", err)
	}
	s.head = append(s.head[:0], key[:at.mapKey]...)
	e.Head, e.Key, e.Namespace = s.head, s.head[:at.keyEnd], s.head[at.namespace:at.namespaceEnd]
	if state.Kind == KindMap {
		e.MapKey = key[at.mapKey:]
	}
	return nil
}

// keepMapKey copies the map key, for a caller whose key is about to be overwritten.
func (s *splitter) keepMapKey() {
	if s.entry.MapKey != nil {
		s.mapKey = append(s.mapKey[:0], s.entry.MapKey...)
		s.entry.MapKey = s.mapKey
	}
}

// yieldValue yields the entries of the last key's value, and reports whether the consumer wants more.
func (s *splitter) yieldValue(value []byte) (more bool, err error) {
	e := &s.entry
	switch e.State.Kind {
	case KindMap:
		if len(value) == 0 || value[0] > 1 {
			return true, errors.New("a map value lacks its null flag")
		}
		if e.Value = mapValue(value); e.Value == nil {
			e.Flags |= Null
		}
	case KindList:
		if !s.request.WholeLists {
			s.reader.Reset(value)
			more = s.yieldElements(&s.reader)
			return more, s.reader.Err()
		}
		e.Value, e.Flags = value, e.Flags|Unsplit
	default:
		e.Value = value
	}
	return s.yield(e, nil), nil
}

// mapValue takes off the null flag, and returns nil for a null. Some releases write one after the flag, and some nothing.
func mapValue(flagged []byte) []byte {
	if flagged[0] != 0 {
		return nil
	}
	return flagged[1:]
}

// yieldElements yields the list that fills r. The delimiter may also occur inside an element, so each is measured.
func (s *splitter) yieldElements(r *wire.Reader) bool {
	e := &s.entry
	folds := e.Flags == 0 && s.folder.folds(&s.request, e.State)
	for e.Index = 0; !r.AtEnd(); e.Index++ {
		if folds {
			if rows := s.folder.foldValues(e, r, true, math.MaxInt); rows > 0 {
				if !e.yieldFolded(s.yield) {
					return false
				}
				e.Index += rows - 1
				continue
			}
		}
		if e.Index > 0 && r.U8() != listDelimiter {
			r.Failf("element %d of a list does not end in a comma", e.Index-1)
		}
		if size := e.State.Stored.FixedSize(); size >= 0 {
			e.Value = r.Bytes(size)
		} else if e.Value = measure(r, e.State.Stored); r.FailedWith(serde.ErrOpaque) {
			r.Rewind()
			e.Value, e.Flags = r.Rest(), e.Flags|Unsplit
		}
		if r.Failed() {
			break
		}
		if !s.yield(e, nil) {
			return false
		}
	}
	return true
}

// measure reads the bytes of one value. After ErrOpaque the caller can Rewind to its start.
func measure(r *wire.Reader, typ serde.Type) []byte {
	r.Pin()
	typ.Decode(r, nil)
	return r.Unpin()
}
