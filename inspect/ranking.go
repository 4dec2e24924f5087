package inspect

import (
	"bytes"
	"cmp"
	"slices"
)

// ranking keeps the largest keys. Among keys of one size the lowest group and bytes win, whatever order they come in.
type ranking struct {
	top int
	// keys starts with the top so far, once there are that many. The rest is sorted in only when it is as long.
	keys []keyTotal
}

func byRank(a, b keyTotal) int {
	if a.bytes != b.bytes {
		return cmp.Compare(b.bytes, a.bytes)
	}
	return cmp.Or(a.keyGroup-b.keyGroup, bytes.Compare(a.key, b.key))
}

// bar returns a key that a new one must beat, or nil while there is room.
func (r *ranking) bar() *keyTotal {
	if len(r.keys) < r.top {
		return nil
	}
	return &r.keys[r.top-1]
}

// offer copies the key if it keeps it.
func (r *ranking) offer(total keyTotal) {
	if bar := r.bar(); bar != nil && byRank(total, *bar) > 0 {
		return
	}
	n := len(r.keys)
	r.keys = slices.Grow(r.keys, 1)[:n+1]
	total.key = append(r.keys[n].key[:0], total.key...) // A key that was cut off leaves its room.
	if r.keys[n] = total; len(r.keys)%r.top == 0 {
		r.ranked()
	}
}

// ranked returns the top keys, by falling size.
func (r *ranking) ranked() []keyTotal {
	slices.SortFunc(r.keys, byRank)
	r.keys = r.keys[:min(len(r.keys), r.top)]
	return r.keys
}
