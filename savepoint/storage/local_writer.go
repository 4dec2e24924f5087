package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// writeBackSize is how much is written before the disk is asked to start on it, so
// that it works alongside us and the final sync is short.
const writeBackSize = 8 << 20

// keptCached is the end of a growing file that stays in the page cache. Reusing the pages before it costs the
// kernel far less than fresh ones, and pushes out nothing that is still to be read.
const keptCached = 2 * writeBackSize

const usualMode fs.FileMode = 0o666

const partialPrefix = ".partial-"

// PartialName returns a new name for a file that is still being written.
func PartialName() string { return partialPrefix + rand.Text() }

// IsPartial reports whether a name is one from [PartialName].
func IsPartial(name string) bool { return strings.HasPrefix(name, partialPrefix) }

type localWriter struct {
	ctx     context.Context
	file    *os.File
	name    string
	inPlace bool     // a device or a pipe, which cannot be replaced
	changed []string // the directories that gain an entry
	batch   *Batch   // if set, the file has its name from the start, and the batch syncs it
	settled bool     // committed or aborted

	size, sentToDisk int64
	err              error // the first failure, which Commit must not cover up
}

func createLocal(ctx context.Context, location string) (*localWriter, error) {
	name, err := LocalPath(location)
	if err != nil {
		return nil, err
	}
	w := &localWriter{ctx: ctx, name: name}
	mode := usualMode
	if old, err := os.Stat(name); err == nil {
		if w.inPlace = !old.Mode().IsRegular(); w.inPlace {
			return w.open(name, 0, 0)
		}
		mode = old.Mode().Perm() // A private file stays private.
		if w.name, err = filepath.EvalSymlinks(name); err != nil {
			return nil, err
		}
	}
	dir := filepath.Dir(w.name)
	if w.changed, err = makeDir(dir); err != nil {
		return nil, err
	}
	return w.open(filepath.Join(dir, PartialName()), os.O_CREATE|os.O_EXCL, mode)
}

func (w *localWriter) open(name string, flags int, mode fs.FileMode) (_ *localWriter, err error) {
	if w.file, err = os.OpenFile(name, os.O_WRONLY|flags, mode); err != nil {
		return nil, w.named(err)
	}
	return w, nil
}

// makeDir returns the directories that must be synced for a new file in dir to last.
func makeDir(dir string) (changed []string, err error) {
	changed = upToExisting(dir)
	return changed, os.MkdirAll(dir, 0o777)
}

// upToExisting returns dir and its parents, as far as the first that exists.
func upToExisting(dir string) []string {
	if _, err := os.Stat(dir); err == nil || dir == filepath.Dir(dir) {
		return []string{dir}
	}
	return append(upToExisting(filepath.Dir(dir)), dir)
}

// named puts the name that the user knows in place of the temporary one.
func (w *localWriter) named(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "write", Path: w.name, Err: failure.Err}
	}
	return err
}

func (w *localWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, w.wrote(int64(n), err)
}

func (w *localWriter) wrote(n int64, err error) error {
	w.size += n
	if w.size-w.sentToDisk >= writeBackSize {
		// Whole pages only: writing to a page that is on its way to the disk can stall.
		end := w.size - w.size%(writeBackSize/4)
		startWriteBack(w.file, w.sentToDisk, end-w.sentToDisk)
		if end > keptCached {
			dropCached(w.file, end-keptCached)
		}
		w.sentToDisk = end
	}
	if w.err == nil {
		w.err = errors.Join(w.named(err), w.ctx.Err())
	}
	return w.err
}

func (w *localWriter) Commit() error {
	defer w.Abort()
	if err := w.wrote(0, nil); err != nil {
		return err
	}
	switch {
	case w.inPlace:
		return w.file.Close()
	case w.batch != nil:
		w.settled = true
		w.batch.commit(w)
		return nil
	}
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return w.named(err)
	}
	if err := os.Rename(w.file.Name(), w.name); err != nil {
		return err
	}
	w.settled = true
	return syncDirs(w.changed)
}

func (w *localWriter) Abort() {
	if w.settled {
		return
	}
	_ = w.file.Close()
	if w.settled = true; !w.inPlace {
		_ = os.Remove(w.file.Name())
	}
}

func syncDirs(names []string) error {
	for _, name := range names {
		if err := syncDir(name); err != nil {
			return fmt.Errorf("what is new in %s may not survive a power failure: %w", name, err)
		}
	}
	return nil
}

// syncDir makes a directory's entries durable, where the system has a way to.
func syncDir(name string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(name)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil // A write-only directory, or a network mount.
	}
	return err
}
