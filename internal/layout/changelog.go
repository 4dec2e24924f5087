package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"weak"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
)

// changelogSource is a base in any other layout, and a log of the changes made since. After a
// rescale there may be several bases, and before the first materialization there is none.
type changelogSource struct {
	Description
	maxParallelism int
	bases          []Source
	logs           []changeLog
	declarations   map[string]*declaration // by the bytes of the change that makes it

	logSizes lazy[[]int64]
	// Scans share one spool, which goes once none is under way and it is no longer recent.
	spooling sync.Mutex
	spool    weak.Pointer[changeSpool]
	recent   *recentSpools
}

// recentSpools keeps a snapshot's last few spools from being collected between two splits of their handle.
type recentSpools struct {
	mu     sync.Mutex
	spools [4]*changeSpool // the latest first
}

func (r *recentSpools) keep(spool *changeSpool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.Index(r.spools[:], spool)
	if at < 0 {
		at = len(r.spools) - 1
	}
	copy(r.spools[1:], r.spools[:at])
	r.spools[0] = spool
}

func (o *Opener) openChangelog(ctx context.Context, handle *metadata.Keyed, maxParallelism int) (Source, error) {
	c := &changelogSource{Description: Description{Format: Changelog, Groups: handle.Range}, maxParallelism: maxParallelism, recent: &o.spools}
	if err := c.openBases(ctx, o, handle.Base); err != nil {
		return nil, err
	}
	var err error
	if c.logs, err = o.openLogs(ctx, handle.Deltas); err != nil {
		return nil, err
	}
	if err := c.readDeclarations(ctx, o); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *changelogSource) openBases(ctx context.Context, o *Opener, handles []*metadata.Keyed) error {
	for i, handle := range handles {
		// Scaling up and then down again lists the same RocksDB files twice.
		if slices.ContainsFunc(handles[:i], func(other *metadata.Keyed) bool {
			return handle.ID != "" && other.ID == handle.ID && other.Range == handle.Range
		}) {
			continue
		}
		base, err := o.openBase(ctx, handle, c.maxParallelism)
		if err != nil {
			return err
		}
		d := base.Describe()
		for _, other := range c.bases {
			if shared := other.Describe().Groups.Intersect(d.Groups).Intersect(c.Groups); shared.Len() > 0 {
				return fmt.Errorf("two bases of a changelog both hold key groups %s: %w", shared, errors.ErrUnsupported)
			}
		}
		c.bases, c.Key, c.Compressed = append(c.bases, base), d.Key, d.Compressed
		for _, state := range d.States {
			c.list(state)
		}
	}
	slices.SortFunc(c.bases, func(a, b Source) int { return a.Describe().Groups.First - b.Describe().Groups.First })
	return nil
}

// list adds a state to the description, or returns the one there that has the same serializers.
// A state whose schema has evolved since the base is listed in both forms, the newer first.
func (c *changelogSource) list(state *State) *State {
	at := len(c.States)
	for i, listed := range c.States {
		if listed.Name != state.Name {
			continue
		}
		if listed.Kind == state.Kind && sameSerializers(listed.Info, state.Info) {
			return listed
		}
		at = min(at, i)
	}
	c.States = slices.Insert(c.States, at, state)
	return state
}

func sameSerializers(a, b *MetaInfo) bool {
	return !slices.ContainsFunc(a.Serializers, func(s Serializer) bool {
		other := b.Snapshot(s.Role)
		return other == nil || !bytes.Equal(other.Raw, s.Snapshot.Raw)
	})
}

func (c *changelogSource) Describe() *Description { return &c.Description }

// GroupSizes counts the changes as they are before compression.
func (c *changelogSource) GroupSizes(ctx context.Context) ([]int64, bool, error) {
	logSizes, err := c.logSizes.get(func() ([]int64, error) {
		sizes := make([]int64, c.Groups.Len())
		return sizes, c.readChanges(ctx, func(keyGroup, _ int, _ changeOp, body []byte) error {
			sizes[keyGroup-c.Groups.First] += spooledSize(body)
			return nil
		})
	})
	if err != nil {
		return nil, true, err
	}
	sizes := slices.Clone(logSizes)
	for _, base := range c.bases {
		baseSizes, _, err := base.GroupSizes(ctx)
		if err != nil {
			return nil, true, err
		}
		for i, size := range baseSizes {
			if group := base.Describe().Groups.First + i; c.Groups.Contains(group) {
				sizes[group-c.Groups.First] += size
			}
		}
	}
	return sizes, true, nil
}

// Check runs the extra checks of the bases that have any.
func (c *changelogSource) Check(ctx context.Context) []error {
	var faults []error
	for _, base := range c.bases {
		if database, ok := base.(*rocksSource); ok {
			faults = append(faults, database.Check(ctx)...)
		}
	}
	return faults
}

// changes reads the whole log, and sorts it by key group.
func (c *changelogSource) changes(ctx context.Context) (*changeSpool, error) {
	c.spooling.Lock()
	defer c.spooling.Unlock()
	spool := c.spool.Value()
	if spool == nil {
		spool = newChangeSpool(c.Groups, spoolMemory)
		if err := c.readChanges(ctx, spool.add); err != nil {
			return nil, err
		}
		if err := spool.seal(); err != nil {
			return nil, err
		}
		c.spool = weak.Make(spool)
	}
	c.recent.keep(spool)
	return spool, nil
}

// readChanges passes on the changes to the handle's key groups.
func (c *changelogSource) readChanges(ctx context.Context, visit func(keyGroup, state int, op changeOp, body []byte) error) error {
	router := changeRouter{source: c, visit: visit, byID: map[uint16]int{}}
	for _, log := range c.logs {
		if err := log.read(ctx, allChanges, router.add); err != nil {
			return err
		}
	}
	return nil
}

// keyType is the type of the handle's keys, which is opaque if the snapshot does not store it.
func (c *changelogSource) keyType() serde.Type {
	if c.Key == nil {
		return serde.Opaque("a key type that is not stored", serde.UnknownSize)
	}
	return c.Key.Type
}
