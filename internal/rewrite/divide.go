package rewrite

import (
	"context"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/keygroup"
)

// piece is a run of key groups of one handle.
type piece struct {
	*handle
	groups keygroup.Range
}

// size takes the handle's key groups as equal.
func (p piece) size() int64 { return p.Bytes * int64(p.groups.Len()) / int64(p.Groups.Len()) }

// groupSizes takes a database's key groups as equal if there are shards, each of which would read the index of every file.
func (h *handle) groupSizes(ctx context.Context, shards int) ([]int64, error) {
	if shards > 1 && h.Slot == metadata.SlotManagedKeyed {
		return layout.ListedGroupSizes(h.stored.ManagedKeyed, h.Bytes), nil
	}
	sizes, _, err := h.source.GroupSizes(ctx)
	return sizes, err
}

// divide cuts pieces of about total bytes into shares of about equal size. Small pieces share one.
func divide(ctx context.Context, whole []piece, total int64, shards int, share func(pieces []piece, size int64)) error {
	const smallest, largest, shares = 2 << 20, 256 << 20, 32
	target := min(max(total/shares, smallest), largest)
	if shards > 1 {
		target = min(max(total/shares/int64(shards), 1), largest)
	}
	var pieces []piece
	var size int64
	add := func(p piece, bytes int64) {
		if pieces, size = append(pieces, p), size+bytes; size >= target {
			share(pieces, size)
			pieces, size = nil, 0
		}
	}
	var measured *handle
	var sizes []int64
	for _, p := range whole {
		if p.Bytes <= target {
			add(p, p.size())
			continue
		}
		if p.handle != measured {
			var err error
			if sizes, err = p.groupSizes(ctx, shards); err != nil {
				return p.Explain(ctx, err)
			}
			measured = p.handle
		}
		first, bytes := p.groups.First, int64(0)
		for group := first; group <= p.groups.Last; group++ {
			if bytes += sizes[group-p.Groups.First]; size+bytes >= target || group == p.groups.Last {
				add(piece{p.handle, keygroup.Range{First: first, Last: group}}, bytes)
				first, bytes = group+1, 0
			}
		}
	}
	if len(pieces) > 0 {
		share(pieces, size)
	}
	return nil
}
