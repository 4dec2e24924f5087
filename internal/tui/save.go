package tui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/stateinspect/stateinspect/savepoint/storage"
)

var errUnfinished = errors.New("the scan has not finished yet")

// ready adapts a result that a view holds already.
func ready(get func() (result, error)) func() (reader, error) {
	return func() (reader, error) {
		r, err := get()
		return func(context.Context) (result, error) { return r, nil }, err
	}
}

// saveReport binds the key that writes a view's report to a file.
func (s *snapshot) saveReport(name string, source func() (reader, error)) binding {
	return bind("w", "write", "write this report to a file", func() {
		read, err := source()
		if err != nil {
			s.b.complain(err)
			return
		}
		s.askFile(name+".txt", "A name that ends in .json gets JSON.", func(ctx context.Context, file string, w io.Writer) (string, error) {
			r, err := read(ctx)
			if err != nil {
				return "", err
			}
			if strings.EqualFold(filepath.Ext(file), ".json") {
				return "Wrote " + file + ".", json.NewEncoder(w).Encode(r)
			}
			return "Wrote " + file + ".", r.Report().WriteText(w)
		})
	})
}

// askFile asks for a name, and fills a new file whole or not at all. write returns what to tell the user.
func (s *snapshot) askFile(suggestion, hint string, write func(ctx context.Context, file string, w io.Writer) (string, error)) {
	s.askPath(suggestion, hint, func(ctx context.Context, file string) (string, error) {
		w, err := s.b.options.Store.Create(ctx, file)
		if err != nil {
			return "", err
		}
		defer w.Abort()
		confirmation, err := write(ctx, storage.Redact(file), w)
		if err != nil {
			return "", err
		}
		return confirmation, w.Commit()
	})
}

// askPath asks for a place that is free, and saves there in the background. That goes on when the view is left.
func (s *snapshot) askPath(suggestion, hint string, save func(ctx context.Context, path string) (string, error)) {
	b := s.b
	b.ask("write to:", suggestion, hint, func(path string) error {
		switch {
		case path == "":
			return errors.New("give the file a name")
		case strings.HasPrefix(path, "~"):
			return errors.New("no shell expands ~ here; spell the directory out")
		case b.saving.running:
			return errors.New("another file is still being written")
		}
		progress := follow(s.sp)
		fetch(b, &b.saving, func(ctx context.Context) (string, error) {
			if err := checkFree(ctx, b.options.Store, path); err != nil {
				return "", err
			}
			return save(ctx, path)
		}, func(confirmation string, err error) {
			if b.say(confirmation); err != nil {
				b.complain(fmt.Errorf("nothing was written: %w", err))
			}
		})
		b.saving.progress = progress
		return nil
	})
}

func checkFree(ctx context.Context, store storage.Store, path string) error {
	switch _, err := store.Stat(ctx, path); {
	case err == nil:
		return fmt.Errorf("%s exists already. Give another name", path)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case isSnapshot(ctx, store, storage.Dir(path)):
		return fmt.Errorf("%s would lie inside a snapshot. Give a path outside it", path)
	}
	return nil
}
