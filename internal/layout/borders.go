package layout

import (
	"bytes"
	"math/bits"

	"github.com/stateinspect/stateinspect/internal/serde"
)

// borders are where the parts of a composite key lie. A length suffix may sit between them.
type borders struct{ keyEnd, namespace, namespaceEnd, mapKey int }

// findBorders splits a composite key, or fails with serde.ErrOpaque if its types do not allow that.
func (s *splitter) findBorders(state *State, key []byte) (borders, error) {
	r := &s.reader
	r.Reset(key)
	state.Key.Decode(r, nil)
	at := borders{keyEnd: int(r.Offset())}
	// The void namespace has a fixed size, so no suffixes come with it.
	if end := at.keyEnd + voidNamespaceSize; state.VoidNamespace() && !r.Failed() && (end == len(key) || end < len(key) && state.Kind == KindMap) {
		return borders{at.keyEnd, at.keyEnd, end, end}, nil
	}
	suffixes, certain := state.LengthSuffixes()
	if suffixes {
		r.Skip(suffixSize(at.keyEnd))
	}
	at.namespace = int(r.Offset())
	state.Namespace.Decode(r, nil)
	if at.namespaceEnd = int(r.Offset()); suffixes {
		r.Skip(suffixSize(at.namespaceEnd - at.namespace))
	}
	if at.mapKey = int(r.Offset()); state.Kind != KindMap {
		r.ExpectEnd()
	}
	switch {
	case !r.Failed():
		return at, nil
	case certain && !r.FailedWith(serde.ErrOpaque):
		return at, r.Err()
	}
	return s.searchBorders(state, key)
}

// suffixSize is the size of a length that is written low byte first, in as few bytes as hold it.
func suffixSize(length int) int { return max(1, (bits.Len(uint(length))+7)/8) }

// AppendLengthSuffix appends the length of a composite key's part.
func AppendLengthSuffix(dst []byte, length int) []byte {
	for i := range suffixSize(length) {
		dst = append(dst, byte(length>>(8*i)))
	}
	return dst
}

// behindSuffix returns where the next part starts, if the right suffix follows key[start:end].
func behindSuffix(key []byte, start, end int) (int, bool) {
	suffix := AppendLengthSuffix(make([]byte, 0, 8), end-start)
	return end + len(suffix), bytes.HasPrefix(key[end:], suffix)
}

// searchBorders is for keys with an opaque part. It tries every split, and accepts one only if no
// other fits. Length suffixes come first, since chance seldom produces two right ones.
func (s *splitter) searchBorders(state *State, key []byte) (borders, error) {
	const longestSearched = 4 << 10
	suffixes, certain := state.LengthSuffixes()
	if state.Kind != KindMap && state.Namespace.FixedSize() >= 0 { // Only the key is opaque.
		if end := len(key) - state.Namespace.FixedSize(); end >= 0 {
			return borders{end, end, len(key), len(key)}, nil
		}
	}
	if len(key) > longestSearched {
		return borders{}, serde.ErrOpaque
	}
	at, fits := s.countSplits(state, key, suffixes)
	if fits == 0 && !certain {
		at, fits = s.countSplits(state, key, false)
	}
	if fits != 1 {
		return borders{}, serde.ErrOpaque
	}
	return at, nil
}

// countSplits counts up to two.
func (s *splitter) countSplits(state *State, key []byte, suffixes bool) (found borders, fits int) {
	next := func(start, end int) (int, bool) {
		if suffixes {
			return behindSuffix(key, start, end)
		}
		return end, true
	}
	var at borders
	var ok bool
	keyFirst, keyLast := s.possibleEnds(state.Key, key, 0)
	for at.keyEnd = keyFirst; at.keyEnd <= keyLast; at.keyEnd++ {
		if at.namespace, ok = next(0, at.keyEnd); !ok {
			continue
		}
		first, last := s.possibleEnds(state.Namespace, key, at.namespace)
		for at.namespaceEnd = first; at.namespaceEnd <= last; at.namespaceEnd++ {
			if at.mapKey, ok = next(at.namespace, at.namespaceEnd); !ok || !s.endsKey(state, key, at.mapKey) {
				continue
			}
			if found, fits = at, fits+1; fits > 1 {
				return found, fits
			}
		}
	}
	return found, fits
}

func (s *splitter) endsKey(state *State, key []byte, from int) bool {
	if state.Kind != KindMap {
		return from == len(key)
	}
	first, last := s.possibleEnds(state.MapKey, key, from)
	return first <= len(key) && last == len(key)
}

// possibleEnds bounds where a value that starts at key[start] can end. The range is empty if none can start there.
func (s *splitter) possibleEnds(typ serde.Type, key []byte, start int) (first, last int) {
	r := &s.reader
	r.Reset(key[start:])
	typ.Decode(r, nil)
	end := start + int(r.Offset())
	if _, void := typ.(*serde.VoidNamespace); void && !r.Failed() && key[start] != 0 {
		return 1, 0
	}
	switch {
	case r.FailedWith(serde.ErrOpaque):
		return start + 1, len(key)
	case r.Failed():
		return 1, 0
	}
	return end, end
}
