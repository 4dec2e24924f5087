package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/pieces"
	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// How many files are open at once. More states than that take several passes over their operator.
const (
	openLocalFiles  = 256
	openRemoteFiles = 8 // Each holds a part of its upload in memory.
)

// A directory is an export with a file for each state.
type directory struct {
	*job
	Output
	store  storage.Store
	board  *pieces.Board // nil for the whole
	shard  string        // what a shard adds to its files' names
	local  bool
	exists bool
	// staging is where the files are written. On the local disk it is hidden, and they move at the end.
	staging string
	names   map[stateID]string
	written []string
}

func (j *job) saveDirectory(ctx context.Context, out Output, states []*savepoint.State, exists bool) (files []string, err error) {
	out.Location = storage.Join(out.Location)
	d := &directory{job: j, Output: out, store: j.sp.Options().Store, exists: exists, staging: out.Location, names: fileNames(states)}
	if err := d.claim(ctx); err != nil {
		return nil, err
	}
	perPass := openRemoteFiles
	if path, err := storage.LocalPath(out.Location); err == nil {
		if d.local, perPass = true, openLocalFiles; !d.exists {
			path = filepath.Dir(path)
		}
		d.staging = filepath.Join(path, storage.PartialName())
		defer func() { _ = os.RemoveAll(d.staging) }()
	}
	for some := range slices.Chunk(states, perPass) {
		if err = d.pass(ctx, some); err != nil {
			break
		}
	}
	if err == nil {
		err = d.publish(ctx)
	}
	for _, name := range slices.Sorted(slices.Values(d.written)) {
		files = append(files, storage.Join(out.Location, name))
		// A shard's files, or those in a directory that we did not get to make, may be another run's.
		if err != nil && d.shard == "" && (d.exists || !d.local) {
			_ = d.store.Remove(context.WithoutCancel(ctx), files[len(files)-1])
		}
	}
	return files, err
}

// claim checks that the directory is empty, or belongs to the other shards of this very export.
func (d *directory) claim(ctx context.Context) (err error) {
	if shard := d.query.Shard; shard.Count > 0 {
		if d.options.Limit > 0 {
			return errors.New("a limit cannot be shared among shards, nor kept by one that runs twice. Leave one of them out")
		}
		if d.board, err = newBoard(ctx, d.sp, d.query, d.Output); err != nil {
			return err
		}
		d.shard, d.exists = fmt.Sprintf(".%d-of-%d.%s", shard.Index, shard.Count, d.board.Token), true
		return d.board.Claim(ctx)
	}
	for entry, err := range d.store.List(ctx, d.Location, false) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		if name := storage.Base(entry.Location); !storage.IsPartial(name) {
			return fmt.Errorf("%s already holds %s, which is not from this export. Give a new or empty directory", storage.Redact(d.Location), name)
		}
	}
	return nil
}

func touch(ctx context.Context, store storage.Store, location string) error {
	w, err := store.Create(ctx, location)
	if err != nil {
		return err
	}
	return w.Commit()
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

// commit lets many files wait for the disk or the network at once.
func (d *directory) commit(ctx context.Context, files []*openFile) error {
	const together = 32
	var mu sync.Mutex
	return scan.Each(ctx, files, together, func(_ context.Context, _ int, f *openFile) error {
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
	if f.writer, err = d.store.Create(ctx, storage.Join(d.staging, f.name)); err != nil {
		return nil, err
	}
	if f.file, err = d.newFile(d.Format, f.writer, state); err != nil {
		f.writer.Abort()
	}
	return f, err
}

// publish makes the export visible, or says that it is complete.
func (d *directory) publish(ctx context.Context) error {
	if d.local {
		path, _ := storage.LocalPath(d.Location)
		if !d.exists {
			if err := os.MkdirAll(d.staging, 0o777); err != nil { // There may have been no rows.
				return err
			}
			return os.Rename(d.staging, path)
		}
		for _, name := range d.written {
			if err := os.Rename(filepath.Join(d.staging, name), filepath.Join(path, name)); err != nil {
				return err
			}
		}
	}
	switch {
	case d.board != nil:
		return d.post(ctx)
	case d.local:
		return nil
	}
	return touch(ctx, d.store, storage.Join(d.Location, pieces.SuccessName))
}
