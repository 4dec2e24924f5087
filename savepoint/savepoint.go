// Package savepoint opens Apache Flink savepoints and checkpoints, with no JVM and none of the job's classes.
//
// [Open] reads only _metadata. [Operator.States] reads the headers that name states and their
// types, and [Savepoint.Rows] the data, in the same form whichever backend wrote it. To read in
// parallel, take [Savepoint.Splits]. Everything but a [Row] is safe for concurrent use, and
// nothing ever writes to the snapshot.
package savepoint

import (
	"context"
	"runtime"

	"github.com/stateinspect/stateinspect/internal/connector"
	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Options adjust how a snapshot is opened and scanned. The zero value reads the local disk.
type Options struct {
	// Store holds the snapshot. The default is the local disk; see [storage.Mux] for more.
	Store storage.Store
	// MapPaths says where files are that the snapshot knows by another location.
	MapPaths []PathMapping
	// Messages describes the job's Protobuf classes; see package protobuf. Without it their values are opaque.
	Messages value.Messages
	// Jobs is how many splits an analysis reads at once. The default is the number of cores, and more on a remote store.
	Jobs int
	// Memory is the budget in bytes of an analysis, which spills to disk beyond it. The default
	// is [DefaultMemory]. Each job may hold one value on top, however large.
	Memory int64
	// Progress, if set, follows every scan.
	Progress *Progress
}

// DefaultMemory is the default of Options.Memory.
const DefaultMemory = 128 << 20

// Savepoint is an opened savepoint or checkpoint. It holds no open files, so there is nothing to close.
type Savepoint struct {
	// Dir is the directory of _metadata.
	Dir string
	// MetadataFile is the location of _metadata, and MetadataBytes its size.
	MetadataFile  string
	MetadataBytes int64
	// Version is that of the _metadata format. A snapshot does not record its Flink release.
	Version      int
	CheckpointID int64
	// Type is "savepoint" or "checkpoint", or empty if _metadata does not say.
	Type string
	// PickedNewest is true if Open was given a job's directory, and took its newest checkpoint.
	PickedNewest bool
	Operators    []*Operator
	// MasterStates names the states that checkpoint hooks keep on the JobManager.
	MasterStates []string

	options  Options
	meta     *metadata.Snapshot
	resolver resolver
	opener   layout.Opener
}

// Open reads the _metadata of the snapshot at location: its directory, the file itself, or a
// job's checkpoint directory. options may be nil.
func Open(ctx context.Context, location string, options *Options) (*Savepoint, error) {
	sp := &Savepoint{options: options.withDefaults(location)}
	file, picked, err := findMetadata(ctx, sp.options.Store, location)
	if err != nil {
		return nil, err
	}
	sp.Dir, sp.MetadataFile, sp.MetadataBytes, sp.PickedNewest = storage.Dir(file.Location), file.Location, file.Size, picked
	blob := storage.Blob{Store: sp.options.Store, Location: file.Location, Size: file.Size}
	if sp.meta, err = readMetadata(ctx, blob); err != nil {
		return nil, err
	}
	sp.resolver = resolver{metadata: blob, dir: sp.Dir, mappings: sp.options.MapPaths}
	sp.opener = layout.Opener{Resolve: sp.resolver.resolve, Wrap: connector.Wrap, Serde: serde.Options{MetadataVersion: sp.meta.Version, Messages: sp.options.Messages}}
	sp.Version, sp.CheckpointID = sp.meta.Version, sp.meta.CheckpointID
	if properties, ok := sp.meta.Properties(); ok {
		if sp.Type = "checkpoint"; properties.Savepoint {
			sp.Type = "savepoint"
		}
	}
	for _, master := range sp.meta.MasterStates {
		sp.MasterStates = append(sp.MasterStates, master.Name)
	}
	for _, stored := range sp.meta.Operators {
		op, err := newOperator(sp, stored)
		if err != nil {
			return nil, damagedMetadata(file.Location, err)
		}
		sp.Operators = append(sp.Operators, op)
	}
	return sp, nil
}

func (o *Options) withDefaults(location string) Options {
	var options Options
	if o != nil {
		options = *o
	}
	if options.Store == nil {
		options.Store = storage.Mux{}
	}
	if options.Jobs <= 0 {
		if options.Jobs = runtime.GOMAXPROCS(0); isRemote(location) {
			options.Jobs = max(8, 2*options.Jobs) // Each split starts with a round trip, which only another job can hide.
		}
	}
	if options.Memory <= 0 {
		options.Memory = DefaultMemory
	}
	return options
}

func isRemote(location string) bool {
	scheme := storage.Parse(location).Scheme
	return scheme != "" && scheme != "file"
}

// Options returns the options that the snapshot was opened with, defaults filled in.
func (sp *Savepoint) Options() Options { return sp.options }

// Bytes is the size of all operators' state.
func (sp *Savepoint) Bytes() int64 {
	var total int64
	for _, op := range sp.Operators {
		total += op.Bytes
	}
	return total
}
