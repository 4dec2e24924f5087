package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Format is a file format, and the extension of its files.
type Format string

// The formats.
const (
	FormatJSONLines Format = "jsonl"
	FormatCSV       Format = "csv"
	FormatParquet   Format = "parquet"
)

// Output says where [Save] writes.
type Output struct {
	// Location is in the snapshot's store. It is a directory, with a file for each state that has rows,
	// if it ends in a slash, is one already, or takes a shard. Otherwise it is one file for JSON Lines,
	// for CSV if it ends in ".csv", and for Parquet if it ends in ".parquet" and one state is selected.
	Location string
	Format   Format
	// Tag stands for the functions in the query, such as a filter's text. Shards share a directory only if theirs is the same.
	Tag string
}

// Save writes the rows that q selects. It replaces nothing but the files of an earlier run of the same shard.
//
// A file appears whole or not at all, and so does a new local directory. One that was there before gets its
// files together at the end. A directory on any other store is complete once it holds _SUCCESS, and so is
// one that shards write, which gets that from [Finish].
func Save(ctx context.Context, sp *savepoint.Savepoint, q savepoint.Query, out Output, options Options) (Result, error) {
	if out.Format != FormatJSONLines && out.Format != FormatCSV && out.Format != FormatParquet {
		return Result{}, fmt.Errorf("there is no format %q. Use jsonl, csv or parquet", out.Format)
	}
	if out.Location == "" {
		return Result{}, errors.New("the path of the output is empty")
	}
	if err := sp.CheckOutput(ctx, storage.Join(out.Location)); err != nil {
		return Result{}, err
	}
	j := &job{sp: sp, query: q, options: options}
	states, err := j.states(ctx)
	if err != nil {
		return Result{}, err
	}
	existing, err := sp.Options().Store.Stat(ctx, storage.Join(out.Location))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Result{}, err
	}
	exists, files := err == nil, []string{out.Location}
	oneFile := !existing.IsDir && q.Shard.Count == 0 && (out.namesFile(len(states)) || isDevice(out.Location) && out.Format == FormatCSV)
	switch {
	case exists && !existing.IsDir && (!oneFile || !isDevice(out.Location)):
		err = fmt.Errorf("%s exists, and is never overwritten. Remove it, or give another output", storage.Redact(out.Location))
	case oneFile:
		err = j.saveFile(ctx, out, states)
	default:
		files, err = j.saveDirectory(ctx, out, states, exists)
	}
	if err != nil {
		return Result{}, err
	}
	result := j.result()
	result.Files = files
	return result, nil
}

func (o Output) namesFile(states int) bool {
	if o.Format == FormatJSONLines {
		return !strings.HasSuffix(o.Location, "/")
	}
	return strings.HasSuffix(strings.ToLower(o.Location), "."+string(o.Format)) && (o.Format == FormatCSV || states == 1)
}

// isDevice is true of /dev/null or a named pipe, which have nothing to lose.
func isDevice(location string) bool {
	stat, err := os.Stat(location)
	return err == nil && stat.Mode()&(fs.ModeCharDevice|fs.ModeNamedPipe) != 0
}

func (j *job) newFile(format Format, w io.Writer, states ...*savepoint.State) (file, error) {
	switch format {
	case FormatCSV:
		return j.newCSVFile(w, states...)
	case FormatParquet:
		return j.newParquetFile(w, states[0])
	}
	return newJSONFile(w), nil
}

func (j *job) saveFile(ctx context.Context, out Output, states []*savepoint.State) error {
	w, err := j.sp.Options().Store.Create(ctx, out.Location)
	if err != nil {
		return err
	}
	defer w.Abort()
	f, err := j.newFile(out.Format, w, states...)
	if err != nil {
		return err
	}
	err = j.scan(ctx, j.query, func(budget int) sink {
		return newRouter(budget, func(state *savepoint.State) (file, error) {
			if out.Format == FormatParquet && idOf(state) != idOf(states[0]) {
				return nil, fmt.Errorf("%s has unreachable rows, whose bytes need a file of their own. Give a directory as the output", state.Label())
			}
			return f, nil
		})
	})
	if err == nil {
		err = f.finish()
	}
	if err != nil {
		return err
	}
	return w.Commit()
}
