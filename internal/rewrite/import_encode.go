package rewrite

import (
	"fmt"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// rowEncoder turns imported rows into entries, each of which is valid until the next.
type rowEncoder struct {
	reviser
	json  value.Tape
	entry layout.Entry

	index, timestamp, lastAccess int64
}

func parseRow(tape *value.Tape, text []byte) (value.Value, error) {
	tape.Reset()
	fields, err := tape.ParseJSON(text)
	if err != nil {
		err = fmt.Errorf("%w. Give one row on each line, as dump writes them", err)
	}
	return fields, err
}

func checkKind(kind value.Value, state *layout.State) error {
	if text, given := kind.Text(); given && string(text) != state.Kind.String() {
		return fmt.Errorf("the row is of kind %.40q, but this is %s state", text, state.Kind)
	}
	return nil
}

// encode may return an entry with its error, if only the value is at fault. An element without an index goes to the end of its list.
func (r *rowEncoder) encode(row importedRow, state *layout.State) (_ *layout.Entry, fields value.Value, err error) {
	if fields, err = parseRow(&r.json, row.text); err != nil {
		return nil, fields, err
	}
	var rev Revision
	var kind, index, timestamp, lastAccess value.Value
	for name, field := range fields.Entries() {
		var place *value.Value
		switch name, _ := name.Text(); string(name) {
		case "kind":
			place = &kind
		case "key":
			place = &rev.Key
		case "namespace":
			place = &rev.Namespace
		case "map_key":
			place = &rev.MapKey
		case "value":
			place = &rev.Value
		case "index":
			place = &index
		case "timestamp":
			place = &timestamp
		case "last_access":
			place = &lastAccess
		}
		if place != nil && place.Kind() == value.Missing {
			*place = field
		}
	}
	err = checkKind(kind, state)
	number := func(name string, field value.Value, needed bool, n *int64) *int64 {
		if err != nil || field.Kind() <= value.Null && !needed {
			return nil
		}
		if *n, err = field.ToInt(64); err != nil {
			err = value.Within("."+name, err)
		}
		return n
	}
	rev.Index = number("index", index, false, &r.index)
	rev.Timestamp = number("timestamp", timestamp, state.Kind == layout.KindTimer, &r.timestamp)
	if rev.LastAccess = number("last_access", lastAccess, false, &r.lastAccess); err != nil {
		return nil, fields, err
	}
	r.entry = layout.Entry{State: state, Index: appended}
	_, err = r.apply(&r.entry, &rev, true)
	return &r.entry, fields, err
}
