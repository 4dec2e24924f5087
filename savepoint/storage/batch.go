package storage

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Batch is a [Store] for many new files in one directory that count only together, as those of a snapshot do until
// its _metadata appears. On the local disk it spares each file the wait for its own sync: a file may be seen before it is whole,
// and is durable only after [Batch.Sync]. Any other store works as ever.
type Batch struct {
	Store
	local   bool
	makeDir func() error
	changed []string // the directories that gain an entry
	syncs   errgroup.Group
	size    atomic.Int64
	// creating is held to add a file, since threads would spin on the kernel's lock of the directory.
	creating sync.Mutex
}

// NewBatch starts a batch, whose files must all lie directly in dir.
func NewBatch(store Store, dir string) *Batch {
	const mostSyncs = 64 // A disk flushes once for all that wait together.
	b := &Batch{Store: store}
	if mux, ok := store.(Mux); ok {
		store, _ = mux.route(dir) // A failure shows again with the first file.
	}
	name, err := LocalPath(dir)
	_, isLocal := store.(Local)
	b.local = isLocal && err == nil
	b.makeDir = sync.OnceValue(func() (err error) {
		b.changed, err = makeDir(name)
		return err
	})
	b.syncs.SetLimit(mostSyncs)
	return b
}

// Create implements [Store].
func (b *Batch) Create(ctx context.Context, location string) (Writer, error) {
	if !b.local {
		return b.Store.Create(ctx, location)
	}
	file, err := b.create(ctx, location)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (b *Batch) create(ctx context.Context, location string) (*localWriter, error) {
	name, err := LocalPath(location)
	if err = errors.Join(err, b.makeDir()); err != nil {
		return nil, err
	}
	b.creating.Lock()
	defer b.creating.Unlock()
	return (&localWriter{ctx: ctx, name: name, batch: b}).open(name, os.O_CREATE|os.O_EXCL, usualMode)
}

// commit leaves a whole file to be synced in the background.
func (b *Batch) commit(w *localWriter) {
	startWriteBack(w.file, w.sentToDisk, w.size-w.sentToDisk)
	large := b.size.Add(w.size) > keptCached
	b.syncs.Go(func() error {
		err := w.file.Sync()
		if large {
			dropCached(w.file, w.size)
		}
		return w.named(errors.Join(err, w.file.Close()))
	})
}

// Copy implements [Copier].
func (b *Batch) Copy(ctx context.Context, from Blob, location string) error {
	if b.local {
		return copyLocal(from, func() (*localWriter, error) { return b.create(ctx, location) })
	}
	if copier, ok := b.Store.(Copier); ok {
		return copier.Copy(ctx, from, location)
	}
	return errors.ErrUnsupported
}

// Sync returns once every committed file is durable. No file may be in the making meanwhile.
func (b *Batch) Sync() error {
	if err := b.syncs.Wait(); err != nil {
		return err
	}
	return syncDirs(b.changed)
}
