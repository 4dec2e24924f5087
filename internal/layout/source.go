// Package layout reads the entries of a state handle, whichever backend laid them out.
package layout

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Source is one opened state handle. It is safe for concurrent use.
type Source interface {
	Describe() *Description
	// GroupSizes gives the stored bytes of each key group in the description's range.
	GroupSizes(ctx context.Context) (sizes []int64, estimated bool, err error)
	// Scan yields entries, and faults as *Fault. Among one state's entries, those of a key group are
	// adjacent, and so are those of a key and namespace unless they are timers. After a fault it goes on wherever the layout allows.
	Scan(ctx context.Context, request Request) iter.Seq2[*Entry, error]
}

// Format is how a handle's bytes are laid out.
type Format string

// The formats.
const (
	Canonical       Format = "canonical"
	Heap            Format = "heap"
	RocksDB         Format = "rocksdb"
	ForSt           Format = "forst"
	Changelog       Format = "changelog"
	RawKeyed        Format = "raw-keyed"
	OperatorLists   Format = "operator"
	RawOperator     Format = "raw-operator"
	CoordinatorBlob Format = "coordinator"
)

// Description is what a handle's header says.
type Description struct {
	Format     Format
	Compressed bool
	Groups     keygroup.Range // keyed formats only
	States     []*State
	Key        *serde.Snapshot // nil where the layout has no keys

	// KeyInferred marks a changelog that stores no key type. Key is then one that its keys' bytes and hashes fit.
	KeyInferred bool
	// WrongOffsets marks the compressed operator state of Flink 1.18.1, whose element offsets are wrong.
	WrongOffsets bool
}

// Request says what to scan.
type Request struct {
	Groups keygroup.Range    // within the handle's range; ignored by the formats that have none
	Want   func(*State) bool // nil wants every state
	// Key is a hint that only entries with this serialized key matter, for a layout that can seek.
	Key []byte
	// WholeLists lets a layout that stores a keyed list as one canonical value yield it so, as Unsplit.
	WholeLists bool
	// OmitLarge lets a layout leave out the bulk of a large value; see Entry.Omitted.
	OmitLarge bool
	// Sum lets a layout fold adjacent list elements or map entries of one key, if they have no TTL,
	// into one entry; see Entry.Folded.
	Sum bool
	// Folding, if set, decides for each state what Sum folds, with TTL or without.
	Folding func(*State) Folding
	// Progress, if set, is told of stored bytes as they are read.
	Progress func(bytes int64)
	// Dead, if set, is told of stored bytes that hold only overwritten or deleted entries.
	Dead func(state *State, bytes int64)
}

func (q *Request) wants(state *State) bool { return q.Want == nil || q.Want(state) }

// Entry is one row as serializer bytes, without prefixes, delimiters or counts. It and its
// slices are valid only until the scan goes on.
type Entry struct {
	State           *State
	KeyGroup, Index int
	// Namespace is a zero byte for the void one. Value keeps its TTL timestamp.
	Key, Namespace, MapKey, Value []byte
	// Head is Key and Namespace with any length suffixes, as a canonical or RocksDB key has them; nil in other layouts.
	Head      []byte
	Timestamp int64 // of a timer
	Omitted   int   // bytes cut from the end of Value
	// Large is set if those can still be read.
	Large *LargeValue
	// Folded counts the rows beyond the first that an entry with FoldedRows stands for.
	Folded int
	// SumKeysUpTo is for the consumer of a request that sums to set. Further keys of this state and key group that
	// have at most so many bytes may then come as one entry with FoldedRows, which has no Key but counts them in Keys.
	SumKeysUpTo, Keys int
	// FirstKey is the first of those, if the request has a [Folding.Key].
	FirstKey []byte
	// Run changes whenever State, Key or Namespace does, within one scan.
	Run   uint64
	Flags Flags

	stored  []byte // the folded rows
	framing framing
}

// Flags qualify an entry.
type Flags uint8

const (
	// Null marks a map entry whose value is null. Value is empty.
	Null Flags = 1 << iota
	// Unsplit marks a Value that holds every element from Index on, with the layout's own framing.
	Unsplit
	// UnsplitKey marks a Key that still holds the namespace and the map key, since an opaque type hides their borders.
	UnsplitKey
	// FoldedRows marks an entry that stands for a [Run]. It has no MapKey or Value; their bytes are in Omitted.
	FoldedRows
	// Checked marks a Value that has passed the request's [Folding.Value].
	Checked
)

// Fault is a place that could not be read.
type Fault struct {
	State    *State // nil if not known
	KeyGroup int    // -1 if there is none
	Location string
	Offset   int64 // within the file; -1 if not known
	Err      error
}

func (f *Fault) Error() string {
	if f.Offset < 0 {
		return f.Err.Error()
	}
	return fmt.Sprintf("%s, byte %d: %v", storage.Redact(f.Location), f.Offset, f.Err)
}

func (f *Fault) Unwrap() error { return f.Err }

// HiddenError is the cause of a Fault that is no damage: a layout without lengths holds a
// value that only the job's classes could measure, and so hides what follows it.
type HiddenError struct {
	Entries int      // of the fault's state, counting the unmeasurable one
	States  []string // that were wanted and had not been reached
}

func (e *HiddenError) Error() string {
	hidden := e.States
	if e.Entries > 0 {
		hidden = append([]string{fmt.Sprintf("%d of its state's entries", e.Entries)}, hidden...)
	}
	return "a value that cannot be measured hides " + cmp.Or(strings.Join(hidden, ", "), "the rows behind it")
}

// Opener opens the handles of one snapshot.
type Opener struct {
	// Resolve finds the bytes of a stream handle.
	Resolve func(context.Context, *metadata.Stream) (storage.Blob, error)
	Serde   serde.Options
	// Wrap, if set, may replace the value type of an operator or coordinator state by one that knows more.
	Wrap func(state string, kind Kind, typ serde.Type) serde.Type

	keyedHeaders, operatorHeaders headerCache
	spools                        recentSpools
}

// OpenKeyed opens a handle from the managed keyed slot.
func (o *Opener) OpenKeyed(ctx context.Context, handle *metadata.Keyed, maxParallelism int) (Source, error) {
	if handle.Range.Len() > 0 && (handle.Range.First < 0 || handle.Range.Last >= maxParallelism) {
		return nil, fmt.Errorf("key groups %s lie outside the max parallelism, %d", handle.Range, maxParallelism)
	}
	switch {
	case handle.Code.IsKeyGroups():
		return o.openKeyGroups(ctx, handle, maxParallelism)
	case handle.Code.IsFiles():
		return o.openRocks(ctx, handle, maxParallelism)
	case handle.Code.IsChangelog():
		return o.openChangelog(ctx, handle, maxParallelism)
	}
	return nil, fmt.Errorf("a keyed state handle of code %d cannot stand on its own", handle.Code)
}
