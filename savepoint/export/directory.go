package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/pieces"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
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
	staged  *storage.Batch
	names   map[stateID]string
	written []string
}

func (j *job) saveDirectory(ctx context.Context, out Output, states []*savepoint.State, exists bool) (files []string, err error) {
	out.Location = storage.Join(out.Location)
	d := &directory{job: j, Output: out, store: j.sp.Options().Store, exists: exists, staging: out.Location, names: fileNames(states)}
	if err := d.claim(ctx); err != nil {
		return nil, err
	}
	if path, err := storage.LocalPath(out.Location); err == nil {
		if d.local = true; !d.exists {
			path = filepath.Dir(path)
		}
		d.staging = filepath.Join(path, storage.PartialName())
		defer func() { _ = os.RemoveAll(d.staging) }()
	}
	if err = d.writeFiles(ctx, states); err == nil {
		err = d.publish(ctx)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && d.local && filepath.Dir(failure.Path) == d.staging {
		// The user knows nothing of the staging directory, which is gone by the time they read this.
		err = &fs.PathError{Op: failure.Op, Path: storage.Join(out.Location, filepath.Base(failure.Path)), Err: failure.Err}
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
	var other string
	var unfinished bool
	for entry, err := range d.store.List(ctx, d.Location, false) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		if name := storage.Base(entry.Location); storage.IsPartial(name) {
			unfinished = true
		} else if other = cmp.Or(other, name); !strings.HasPrefix(name, ".") { // A listing has those with a dot first.
			break
		}
	}
	switch {
	case other == "":
		return nil
	case unfinished:
		return fmt.Errorf("%s already holds %s, and an export into it was cut short, so files may be missing. Give a new or empty directory", storage.Redact(d.Location), other)
	}
	return fmt.Errorf("%s already holds %s, which is not from this export. Give a new or empty directory", storage.Redact(d.Location), other)
}

func touch(ctx context.Context, store storage.Store, location string) error {
	w, err := store.Create(ctx, location)
	if err != nil {
		return err
	}
	return w.Commit()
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
