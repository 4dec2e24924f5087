// Package rewrite writes a new snapshot from the operators of others, with edits.
//
// [Plan] turns a [Request] into a [Job]: phases of units that depend only on the request, each writing its own files and
// returning a small [Result]. The units of a phase can run in any order and anywhere. _metadata comes last.
//
// A keyed row passes the user's row edits, then finds its key group, then takes on its state's new type.
// So whatever the user writes speaks of the source's names and types.
package rewrite

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Request is the snapshot to write.
type Request struct {
	// Snapshot is its _metadata, but for the operators.
	Snapshot  metadata.Snapshot
	Operators []*Operator
	Classes   []ClassRename
	Imports   []Import
	// Canonical asks for the canonical format even where no edit needs it, and Compress for Snappy within that.
	Canonical, Compress bool
	Ledger              Ledger

	Store storage.Store
	Dir   string
	// Token starts the name of every new file, so that two runs into one directory cannot overwrite each other's.
	Token  string
	DryRun bool
	// Shards is how many processes share the job, or 0.
	Shards int
	Jobs   int
	Memory int64
	// Done and Total follow the work, in bytes.
	Done, Total *atomic.Int64
}

// Operator is a stored operator, and what is to become of it.
type Operator struct {
	Stored  *metadata.Operator
	At      report.Location
	Opener  *layout.Opener
	Handles []Handle
	// Added marks an operator from another snapshot.
	Added bool

	ID                          metadata.OperatorID
	UID                         string
	Parallelism, MaxParallelism int
	States                      map[string]*StateEdit
	Rows                        []RowEdit
	Coordinator                 []func([]byte) ([]byte, error)
	// KeyHash, if set, starts a function that gives a key's hashCode.
	KeyHash func() func(value.Value) (int32, error)
}

// Handle is one stored piece of an operator.
type Handle struct {
	Slot    metadata.Slot
	Subtask int
	Bytes   int64
	Open    func(context.Context) (layout.Source, error)
	// Explain places a failure of its source in the snapshot.
	Explain func(context.Context, error) error
}

// Origin is the edit that asks for something.
type Origin struct {
	Index int
	Edit  string
}

// StateEdit is what happens to the states of one name. An Origin's zero value means that nobody asks for it.
type StateEdit struct {
	NewName string
	Drop    Origin

	AddTTL, StripTTL Origin
	// TTLTime is the last access to stamp, or the one up to which entries have expired. When stripping, zero keeps all.
	TTLTime time.Time
	Fields  []FieldChange
	// Lists change the elements that a subtask holds.
	Lists []func(subtask int, elements [][]byte) ([][]byte, error)
}

// FieldChange is an edit of a state's type.
type FieldChange struct {
	Origin
	serde.FieldChange
}

// ClassRename applies to every operator.
type ClassRename struct {
	Origin
	serde.ClassRename
}

// RowEdit deletes or changes rows. Its functions take the index of a handle among its operator's.
type RowEdit struct {
	Origin
	// Moves is true if it may change what identifies a row.
	Moves   bool
	Selects func(handle int, state *layout.State) bool
	// Start returns the function for one scan.
	Start func(handle int) func(*layout.Entry) (Revision, error)
}

// Revision is what changes in a row. The zero value keeps it.
type Revision struct {
	Delete                        bool
	Key, Namespace, MapKey, Value value.Value
	Index, Timestamp, LastAccess  *int64
}

// Import is a file of rows as JSON Lines.
type Import struct {
	Origin
	Name string
	Open func() (io.ReadCloser, error)
	// Find resolves the operator that a row names.
	Find func(name string) (*Operator, error)
}
