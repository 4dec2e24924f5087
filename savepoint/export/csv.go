package export

import (
	"context"
	"io"
	"slices"

	"github.com/stateinspect/stateinspect/savepoint"
)

// CSV writes the rows that q selects as one table, with the columns of all their states. The fields of a
// record are columns such as "value.address.city"; a list or a map is JSON in one cell. A null is an empty
// cell, and an empty string is "". Text that a spreadsheet would run gets an apostrophe in front, and a
// control character is written as its JSON escape. The order of rows is as in [JSONLines].
func CSV(ctx context.Context, sp *savepoint.Savepoint, q savepoint.Query, w io.Writer, options Options) (Result, error) {
	j := &job{sp: sp, query: q, options: options}
	states, err := j.states(ctx)
	if err != nil {
		return Result{}, err
	}
	out, err := j.newCSVFile(w, states...)
	if err == nil {
		err = j.stream(ctx, out)
	}
	return j.result(), err
}

// csvTable is the header of a CSV file. Its columns follow operator, state and kind.
type csvTable struct {
	job     *job
	states  map[stateID]*savepoint.State
	columns map[string]int
}

func (j *job) newCSVFile(w io.Writer, states ...*savepoint.State) (*lineFile, error) {
	table := &csvTable{job: j, states: map[stateID]*savepoint.State{}, columns: map[string]int{}}
	header := []byte("operator,state,kind,")
	for _, field := range slices.Concat(sharedFields, ownFields) {
		for _, state := range states {
			table.states[idOf(state)] = state
			if shape := field.shape(state, j.query.Raw); shape != nil {
				flatten(field.name, shape, 0, new(int), func(name string) int {
					if _, known := table.columns[name]; !known {
						table.columns[name] = len(table.columns)
						header, _ = appendTextCell(header, []byte(name), nil)
						header = append(header, ',')
					}
					return 0
				})
			}
		}
	}
	_, err := w.Write(append(header, overflowColumn+"\n"...))
	return &lineFile{w: w, newEncoder: table.newEncoder}, err
}
