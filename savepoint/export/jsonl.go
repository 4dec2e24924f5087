package export

import (
	"context"
	"io"

	"github.com/stateinspect/stateinspect/savepoint"
)

// JSONLines writes the rows that q selects, one JSON object a line. The splits of a large snapshot
// are read in parallel, so its rows come in no fixed order. It stops at the first damage.
func JSONLines(ctx context.Context, sp *savepoint.Savepoint, q savepoint.Query, w io.Writer, options Options) (Result, error) {
	j := &job{sp: sp, query: q, options: options}
	err := j.stream(ctx, newJSONFile(w))
	return j.result(), err
}

func newJSONFile(w io.Writer) *lineFile {
	return &lineFile{w: w, newEncoder: func() lineEncoder { return (*savepoint.Row).StreamJSON }}
}
