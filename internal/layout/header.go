package layout

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Backend is Flink's BackendStateType.
type Backend int32

// The backend state types.
const (
	BackendKeyValue Backend = iota
	BackendOperator
	BackendBroadcast
	BackendTimers
	BackendAsyncKeyValue
)

// The names of a meta info's options and serializers.
const (
	OptionKeyedKind    = "KEYED_STATE_TYPE"
	OptionDistribution = "OPERATOR_STATE_DISTRIBUTION_MODE"

	RoleKey       = "KEY_SERIALIZER"
	RoleNamespace = "NAMESPACE_SERIALIZER"
	RoleValue     = "VALUE_SERIALIZER"
	RoleUserKey   = "USER_KEY_SERIALIZER"
)

// MetaInfo is a header's entry for one state, in stored order.
type MetaInfo struct {
	Name        string
	Backend     Backend
	Options     []Option
	Serializers []Serializer
}

// Option is a setting of a state.
type Option struct{ Name, Value string }

// Serializer is a snapshot and the role that it plays for a state.
type Serializer struct {
	Role     string
	Snapshot *serde.Snapshot
}

// Option returns a setting, or "".
func (m *MetaInfo) Option(name string) string {
	for _, option := range m.Options {
		if option.Name == name {
			return option.Value
		}
	}
	return ""
}

// Snapshot returns the serializer in a role, or nil.
func (m *MetaInfo) Snapshot(role string) *serde.Snapshot {
	for _, serializer := range m.Serializers {
		if serializer.Role == role {
			return serializer.Snapshot
		}
	}
	return nil
}

func (m *MetaInfo) typeOf(role string) serde.Type {
	if snapshot := m.Snapshot(role); snapshot != nil {
		return snapshot.Type
	}
	return nil
}

// readMetaInfo is strict, since it also judges guesses at where an unknown snapshot ends.
func readMetaInfo(p *serde.Parser) *MetaInfo {
	info := &MetaInfo{Name: p.UTF(), Backend: Backend(p.I32())}
	if info.Backend < 0 || info.Backend > BackendAsyncKeyValue {
		p.Failf("state %q is of an unknown kind (%d)", info.Name, info.Backend)
	}
	for n := p.Count(4); n > 0 && !p.Failed(); n-- {
		info.Options = append(info.Options, Option{p.UTF(), p.UTF()})
	}
	for n := p.Count(12); n > 0 && !p.Failed(); n-- {
		role := p.UTF()
		if !strings.HasSuffix(role, "_SERIALIZER") {
			p.Failf("expected the role of a serializer, found %q", role)
		}
		info.Serializers = append(info.Serializers, Serializer{role, p.Versioned()})
	}
	if info.Snapshot(RoleValue) == nil {
		p.Failf("state %q has no value serializer", info.Name)
	}
	return info
}

func readMetaInfos(p *serde.Parser) []*MetaInfo {
	var infos []*MetaInfo
	for n := p.U16(); n > 0 && !p.Failed(); n-- {
		infos = append(infos, readMetaInfo(p))
	}
	return infos
}

// header starts every managed state stream. A keyed state's ID is its position in states.
type header struct {
	compressed bool
	key        *serde.Snapshot
	states     []*State
}

const (
	headerVersion = 6
	// maxHeaderSize is far above the few kilobytes that a state takes.
	maxHeaderSize = 64 << 20
)

// headerCache parses equal bytes once. Subtasks mostly have the same header.
type headerCache struct {
	mu     sync.Mutex
	parsed map[string]func() (*header, error)
}

// parse does not keep data.
func (c *headerCache) parse(data []byte, parse func([]byte) (*header, error)) (*header, error) {
	c.mu.Lock()
	result := c.parsed[string(data)]
	if result == nil {
		if c.parsed == nil {
			c.parsed = map[string]func() (*header, error){}
		}
		own := bytes.Clone(data)
		result = sync.OnceValues(func() (*header, error) { return parse(own) })
		c.parsed[string(data)] = result
	}
	c.mu.Unlock()
	return result()
}

var headerSpace = sync.Pool{New: func() any { return new([]byte) }}

// readHeader reads a header that takes up the first size bytes of blob.
func (o *Opener) readHeader(ctx context.Context, blob storage.Blob, size int64, keyed bool) (*header, error) {
	if size > maxHeaderSize {
		return nil, faultAt(blob, 0, fmt.Errorf("the header claims %d bytes, over the limit of %d", size, maxHeaderSize))
	}
	space := headerSpace.Get().(*[]byte)
	defer headerSpace.Put(space)
	*space = slices.Grow((*space)[:0], int(size))
	data := (*space)[:size]
	if err := blob.ReadAt(ctx, data, 0); err != nil {
		return nil, faultAt(blob, -1, err)
	}
	cache := &o.keyedHeaders
	if !keyed { // Element offsets point past the Snappy stream headers, which are no part of ours.
		for cache = &o.operatorHeaders; bytes.HasSuffix(data, []byte(SnappyMagic)); {
			data = data[:len(data)-len(SnappyMagic)]
		}
	}
	h, err := cache.parse(data, func(data []byte) (*header, error) { return o.parseHeader(data, keyed) })
	if err != nil {
		return nil, faultAt(blob, 0, err)
	}
	return h, nil
}

func (o *Opener) parseHeader(data []byte, keyed bool) (*header, error) {
	h := new(header)
	var infos []*MetaInfo
	err := serde.Parse(data, o.Serde, func(p *serde.Parser) {
		// Version 5 is the operator state header before Flink 1.18, which had no compression.
		version := p.I32()
		if version != headerVersion && (keyed || version != 5) {
			p.Failf("the state header has version %d, and we know version %d", version, headerVersion)
		}
		h.compressed = version == headerVersion && p.Bool()
		if keyed {
			h.key = p.Versioned()
			h.key.Type = serde.AsKey(h.key.Type)
			infos = readMetaInfos(p)
		} else {
			infos = append(readMetaInfos(p), readMetaInfos(p)...)
		}
	})
	if err != nil {
		return nil, err
	}
	var key serde.Type
	if keyed {
		key = h.key.Type
	}
	for _, info := range infos {
		state, err := o.newState(info, key)
		if err != nil {
			return nil, err
		}
		h.states = append(h.states, state)
	}
	return h, nil
}
