package export

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// How many files are open at once. More states than that take several passes over their operator.
const (
	openLocalFiles  = 256
	openRemoteFiles = 8 // Each holds a part of its upload in memory.
)

// writeFiles writes every state's file to the staging directory.
func (d *directory) writeFiles(ctx context.Context, states []*savepoint.State) (err error) {
	perPass := openRemoteFiles
	if d.local {
		perPass = openLocalFiles
	}
	d.staged = storage.NewBatch(d.store, d.staging)
	for some := range slices.Chunk(states, perPass) {
		if err = d.pass(ctx, some); err != nil {
			break
		}
	}
	return cmp.Or(err, d.staged.Sync())
}

// An openFile is a state's file while it is written.
type openFile struct {
	file
	name   string
	writer storage.Writer
}

// pass writes the files of some states.
func (d *directory) pass(ctx context.Context, states []*savepoint.State) error {
	merged, operators := map[stateID]*savepoint.State{}, map[*savepoint.Operator]bool{}
	for _, state := range states {
		merged[idOf(state)], operators[state.Operator] = state, true
	}
	q := d.query
	q.States = func(s *savepoint.State) bool {
		_, announced := d.names[idOf(s)]
		return merged[idOf(s)] != nil || !announced && d.query.Selects(s) && s.Kind == savepoint.KindRaw
	}
	q.Handles = func(h *savepoint.Handle) bool {
		return operators[h.Operator] && (d.query.Handles == nil || d.query.Handles(h))
	}

	var mu sync.Mutex
	open := map[stateID]*openFile{}
	defer func() {
		for _, f := range open {
			f.writer.Abort()
		}
	}()
	fileOf := func(state *savepoint.State) (_ file, err error) {
		mu.Lock()
		defer mu.Unlock()
		id := idOf(state)
		if open[id] == nil {
			name := d.names[id]
			if merged[id] != nil {
				state = merged[id]
			} else { // The raw bytes of unreachable rows, which each pass may meet.
				name = fmt.Sprintf("%s.%d", uniqueName(state), len(d.written))
			}
			f, err := d.create(ctx, name, state)
			if err != nil {
				return nil, err
			}
			open[id] = f
		}
		return open[id], nil
	}
	if err := d.scan(ctx, q, func(budget int) sink { return newRouter(budget, fileOf) }); err != nil {
		return err
	}
	return d.commit(ctx, slices.Collect(maps.Values(open)))
}

// commit lets several uploads end at once.
func (d *directory) commit(ctx context.Context, files []*openFile) error {
	var mu sync.Mutex
	return scan.Each(ctx, files, openRemoteFiles, func(_ context.Context, _ int, f *openFile) error {
		if err := f.finish(); err != nil {
			return err
		}
		if err := f.writer.Commit(); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		d.written = append(d.written, f.name)
		return nil
	})
}

func (d *directory) create(ctx context.Context, name string, state *savepoint.State) (f *openFile, err error) {
	f = &openFile{name: name + d.shard + "." + string(d.Format)}
	if f.writer, err = d.staged.Create(ctx, storage.Join(d.staging, f.name)); err != nil {
		return nil, err
	}
	if f.file, err = d.newFile(d.Format, f.writer, state); err != nil {
		f.writer.Abort()
	}
	return f, err
}
