package tui

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// valueView is one row as a tree that folds, with the stored bytes of the part under the cursor.
type valueView struct {
	s        *snapshot
	row      *savepoint.Row
	tree     *tree // nil while a large row is being decoded
	decoding task
	cursor   cursor
	hex      pane
	hexOf    string // the name of the bytes on show
	hideHex  bool
}

func newValueView(s *snapshot, row *savepoint.Row) *valueView { return &valueView{s: s, row: row} }

func (v *valueView) crumb() string    { return "row" }
func (v *valueView) hide()            {} // A row cannot be decoded twice at once, so that runs to its end.
func (v *valueView) activity() string { return v.decoding.activity("decoding") }

func (v *valueView) show() {
	if v.tree == nil && !v.decoding.running {
		fetch(v.s.b, &v.decoding, func(context.Context) (*tree, error) { return newTree(v.row), nil }, func(t *tree, _ error) {
			v.tree = t
			v.cursor.at = max(slices.IndexFunc(t.lines, func(n *node) bool { return n.part == savepoint.PartValue }), 0)
		})
	}
}

func (v *valueView) bindings() []binding {
	if v.tree == nil {
		return nil
	}
	const mostUnfolded = 2000
	s, n := v.s, v.tree.lines[v.cursor.at]
	own := []binding{
		bind("enter space", "fold", "fold or unfold", func() { v.fold(n, !n.open) }),
		bind("l right", "", "unfold", func() { v.fold(n, true) }),
		bind("e", "unfold all", "unfold all that lies below the cursor", func() { v.tree.unfoldAll([]*node{n}, mostUnfolded) }),
		bind("E", "fold all", "fold all", v.foldAll),
		bind("x", "hex", "show or hide the stored bytes", func() { v.hideHex = !v.hideHex }),
		bind(":", "", "go to an offset in the bytes", v.askOffset),
		bind("y", "copy", "copy the row as JSON", func() { s.b.copyRow(v.row.Clone()) }),
		bind("w", "write", "write the row to a file", v.askExport),
		s.copyCommand("dump", v.args),
	}
	if n.open {
		own = append(own, bind("h left", "", "fold, or go to the parent", func() { v.fold(n, false) }))
	} else if n.parent != nil {
		own = append(own, bind("h left", "", "fold, or go to the parent", func() { v.cursor.at = slices.Index(v.tree.lines, n.parent) }))
	}
	return slices.Concat(own, v.cursor.bindings(len(v.tree.lines), func() {}), v.hex.bindings())
}

func (v *valueView) fold(n *node, open bool) {
	n.setOpen(open)
	v.tree.flatten()
}

func (v *valueView) foldAll() {
	root := v.tree.lines[v.cursor.at]
	for root.parent != nil {
		root = root.parent
	}
	for _, n := range v.tree.roots {
		n.open, n.children = false, nil
	}
	v.tree.flatten()
	v.cursor.at = slices.Index(v.tree.lines, root)
}

func (v *valueView) args() []string {
	sel := selectState(v.row.State)
	if key, err := v.row.Key(); err == nil && v.row.State.Kind.Keyed() {
		sel.key = key.String()
	}
	return sel.args()
}

func (v *valueView) askExport() {
	row := v.row.Clone()
	v.s.askFile("row.json", "The row, as dump prints it.", func(_ context.Context, file string, w io.Writer) (string, error) {
		var failure error
		drain := func(text []byte) []byte {
			if failure == nil {
				_, failure = w.Write(text)
			}
			return text[:0]
		}
		rest, err := row.StreamJSON(nil, drain)
		if err != nil {
			return "", err
		}
		drain(append(rest, '\n'))
		return "Wrote " + file + ".", failure
	})
}

func (v *valueView) askOffset() {
	_, data := v.bytes()
	v.s.b.ask("offset:", "", "A place in the bytes, in hex.", func(answer string) error {
		offset, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(answer), "0x"), 16, 63)
		if err != nil || offset >= uint64(len(data)) {
			return fmt.Errorf("give an offset in hex, below %x", len(data))
		}
		v.hideHex, v.hex.top = false, 1+int(offset)/bytesPerLine(v.s.b.width)
		return nil
	})
}

// bytes are those of the byte array under the cursor, or else of the whole part.
func (v *valueView) bytes() (name string, data []byte) {
	n := v.tree.lines[v.cursor.at]
	switch {
	case n.bytes != nil:
		return n.name, n.bytes
	case v.row.Bytes(n.part) == nil:
		return savepoint.PartValue.String(), v.row.Bytes(savepoint.PartValue)
	}
	return n.part.String(), v.row.Bytes(n.part)
}

func (v *valueView) draw(width, height int) []string {
	head := []string{" " + report.Escape(v.row.State.Label()) + faint.paint(fmt.Sprintf(", %s, %s", v.row.State.Kind, report.Bytes(v.row.Size())))}
	switch {
	case v.tree == nil:
		return head
	case v.hideHex:
		return append(head, v.drawTree(width, height-1)...)
	}
	name, data := v.bytes()
	if name != v.hexOf {
		v.hexOf, v.hex.top = name, 0
	}
	dump, dumpWidth := hexDump(name, data, bytesPerLine(width))
	return append(head, v.hex.beside(width, height-1, min(dumpWidth, width/2), v.drawTree, func(int) content { return dump })...)
}

// drawTree repeats below the tree the text under the cursor, if its line cuts it.
func (v *valueView) drawTree(width, height int) (lines []string) {
	var whole []string
	if n := v.tree.lines[v.cursor.at]; widthOf(n.draw(math.MaxInt16, false)) > width-2 {
		whole = indent(" ", n.tone.wrap(n.text, width-2))
		whole = append([]string{rule(width)}, whole[:min(len(whole), height/3)]...)
	}
	first, end := v.cursor.visible(len(v.tree.lines), height-len(whole))
	for i, n := range v.tree.lines[first:end] {
		lines = append(lines, " "+n.draw(width-2, first+i == v.cursor.at))
	}
	return append(fill(lines, height-len(whole)), whole...)
}
