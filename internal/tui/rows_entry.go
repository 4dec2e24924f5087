package tui

import (
	"cmp"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// position finds a row again: the unit that it lies in, and how many rows come before it there, filtered out or not.
type position struct {
	unit    int
	ordinal int64
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.unit, other.unit), cmp.Compare(p.ordinal, other.ordinal))
}

// rank is a row's place in either order.
type rank struct {
	position
	size int64
}

// errorSize puts what could not be read before the largest row.
const errorSize = math.MaxInt64 - 1

func largestFirst(a, b rank) int { return cmp.Or(cmp.Compare(b.size, a.size), a.compare(b.position)) }

// entry is what the pager keeps of a row, or of an error in the place of rows. Its size is bounded, whatever the row's.
type entry struct {
	rank
	err   error
	state *savepoint.State
	cells [len(rowColumns)]string
	// row is kept only if it is small. A large one is read again when it is opened.
	row *savepoint.Row
}

const (
	columnState = iota
	columnSubtask
	columnGroup
	columnKey
	columnNamespace
	columnMapKey
	columnIndex
	columnSize
	columnValue
)

var rowColumns = [...]string{"STATE", "SUBTASK", "GROUP", "KEY", "NAMESPACE", "MAP KEY", "INDEX", "SIZE", "VALUE"}

const (
	largestKeptRow = 2 << 10
	// largestPreviewed is below the size from which a scan for sizes leaves a value out.
	largestPreviewed = 128 << 10
	longestPreview   = 256
)

func newEntry(at position, row *savepoint.Row, err error) entry {
	if err != nil {
		return entry{rank: rank{at, errorSize}, err: err}
	}
	e := entry{rank: rank{at, row.Size()}, state: row.State}
	e.cells[columnState] = row.State.Label()
	if row.HasKeyGroup() {
		e.cells[columnGroup] = strconv.Itoa(row.KeyGroup)
	} else if row.Subtask >= 0 {
		e.cells[columnSubtask] = strconv.Itoa(row.Subtask)
	}
	if row.HasIndex() {
		e.cells[columnIndex] = strconv.Itoa(row.Index)
	}
	for part, column := range [...]int{columnKey, columnNamespace, columnMapKey, columnValue} {
		e.cells[column] = preview(row, savepoint.Part(part), e.size)
	}
	if millis, ok := row.Timestamp(); ok {
		e.cells[columnValue] = "fires at " + report.Time(millis).Text
	}
	if e.size+int64(len(row.Bytes(savepoint.PartKey))) <= largestKeptRow {
		e.row = row.Clone()
	}
	return e
}

func preview(row *savepoint.Row, part savepoint.Part, size int64) string {
	if len(row.Bytes(part)) > largestPreviewed || part == savepoint.PartValue && size > largestPreviewed {
		return "(large; enter opens it)"
	}
	switch v, err := row.Decode(part); {
	case err != nil:
		return "(error; enter shows it)"
	case v.Kind() == value.Missing:
		return ""
	default:
		return shorten(v.AppendJSON(nil))
	}
}

// shorten keeps more of a text than a column shows, but not much more.
func shorten(text []byte) string {
	if len(text) <= longestPreview {
		return string(text)
	}
	return string(text[:runeStart(text, longestPreview)]) + "…"
}

// runeStart moves an offset back to the start of the character that it lies in.
func runeStart(text []byte, offset int) int {
	for back := 1; back < utf8.UTFMax && offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]); back++ {
		offset--
	}
	return min(offset, len(text))
}
