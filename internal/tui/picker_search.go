package tui

import (
	"cmp"
	"context"
	"slices"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func isSnapshot(ctx context.Context, store storage.Store, dir string) bool {
	_, err := store.Stat(ctx, storage.Join(dir, metadata.FileName))
	return err == nil
}

// holdsSnapshots reports whether a location is a directory, but not itself a snapshot.
func holdsSnapshots(ctx context.Context, store storage.Store, location string) bool {
	if location == "" || isSnapshot(ctx, store, location) {
		return false
	}
	info, err := store.Stat(ctx, location)
	return err == nil && info.IsDir
}

// searchDepth reaches a checkpoint from a root that has a directory for each application.
const searchDepth = 4

// findSnapshots searches level by level. It goes on past a directory that cannot be listed, and returns the first such failure.
func findSnapshots(ctx context.Context, store storage.Store, root string, found func(*candidate)) (failure error) {
	const listers = 16
	level := []string{root}
	for depth := 0; depth <= searchDepth && len(level) > 0; depth++ {
		below, failures := make([][]string, len(level)), make([]error, len(level))
		err := scan.Each(ctx, level, listers, func(ctx context.Context, i int, dir string) error {
			if file, err := store.Stat(ctx, storage.Join(dir, metadata.FileName)); err == nil {
				found(&candidate{dir: dir, metadata: file})
			} else if depth < searchDepth {
				below[i], failures[i] = subdirectories(ctx, store, dir)
			}
			return nil
		})
		level, failure = slices.Concat(below...), cmp.Or(failure, err, cmp.Or(failures...))
	}
	return failure
}

// subdirectories leaves out those in which Flink keeps only data files, which can be very many.
func subdirectories(ctx context.Context, store storage.Store, dir string) (dirs []string, err error) {
	for entry, err := range store.List(ctx, dir, false) {
		if err != nil {
			return dirs, err
		}
		if entry.IsDir && !slices.Contains([]string{"shared", "taskowned", "dstl"}, storage.Base(entry.Location)) {
			dirs = append(dirs, entry.Location)
		}
	}
	return dirs, nil
}
