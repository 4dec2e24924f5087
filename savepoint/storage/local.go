package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Local is the machine's own file system. Its locations are plain paths and file: URIs.
type Local struct{}

// LocalPath returns the operating system's name for a plain path or a file: URI.
func LocalPath(location string) (string, error) {
	u := Parse(location)
	switch {
	case u.Scheme == "":
		return location, nil
	case u.Scheme != "file":
		return "", fmt.Errorf("%s is not on the local disk", Redact(location))
	case u.Authority != "" && !strings.EqualFold(u.Authority, "localhost"):
		return "", fmt.Errorf("%s: %q stands where a host name goes; a local file takes three slashes, as in file:///path",
			Redact(location), Redact("://" + u.Authority)[len("://"):])
	case filepath.VolumeName(u.Path[1:]) != "":
		return filepath.FromSlash(u.Path[1:]), nil // file:/C:/dir
	}
	return filepath.FromSlash(u.Path), nil
}

// Stat implements [Store].
func (Local) Stat(_ context.Context, location string) (Info, error) {
	name, err := LocalPath(location)
	if err != nil {
		return Info{}, err
	}
	stat, err := os.Stat(name)
	if errors.Is(err, syscall.ENOTDIR) { // Nothing exists below a file.
		err = &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	if err != nil {
		return Info{}, err
	}
	return InfoOf(location, stat), nil
}

// Read implements [Store].
func (Local) Read(_ context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	file, err := openLocal(location)
	if err != nil {
		return nil, err
	}
	return section{io.NewSectionReader(file, offset, length), file}, nil
}

type section struct {
	io.Reader
	io.Closer
}

func openLocal(location string) (*os.File, error) {
	name, err := LocalPath(location)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, a named pipe in a file's place would hang the open.
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// List implements [Store]. It follows links, but a recursive listing enters no linked directory.
func (Local) List(ctx context.Context, dir string, recursive bool) iter.Seq2[Info, error] {
	return Walk(ctx, dir, recursive, func(dir string) ([]fs.FileInfo, error) {
		name, err := LocalPath(dir)
		if err != nil {
			return nil, err
		}
		entries, err := os.ReadDir(name)
		if err != nil {
			return nil, err
		}
		followed := entries[:0]
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink != 0 {
				target, err := os.Stat(filepath.Join(name, entry.Name()))
				if err != nil || recursive && target.IsDir() {
					continue
				}
				entry = fs.FileInfoToDirEntry(target)
			}
			followed = append(followed, entry)
		}
		return statEntries(followed)
	})
}

// Create implements [Store].
func (Local) Create(ctx context.Context, location string) (Writer, error) {
	file, err := createLocal(ctx, location)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Remove implements [Store].
func (Local) Remove(_ context.Context, location string) error {
	name, err := LocalPath(location)
	if err != nil {
		return err
	}
	return os.Remove(name)
}
