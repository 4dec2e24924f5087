package tui

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// node is a line of a value tree. Its children are made when it is first unfolded.
type node struct {
	name, text string
	tone       tone
	parent     *node
	depth      int
	part       savepoint.Part // the part of the row whose bytes it lies in
	// bytes are those of a byte array or an opaque value.
	bytes []byte
	// isText marks a string, which unfolds into lines only when it is asked to.
	isText bool

	unfold   func() []*node // nil for a leaf
	children []*node
	open     bool
}

// tree is a row, part by part.
type tree struct {
	roots []*node
	// lines are the nodes that no fold hides.
	lines []*node
}

const (
	// fanOut is the most children that a node has. More are grouped into ranges, so any value unfolds at once.
	fanOut = 100
	// textPiece is the length at which a string is broken into lines.
	textPiece = 64
	// mostNodes bounds the memory of a decoded value.
	mostNodes = 500_000
)

// newTree decodes a row, which it keeps, and unfolds as much as about fills a screen.
func newTree(row *savepoint.Row) *tree {
	t := new(tree)
	fact := func(name, text string) {
		t.roots = append(t.roots, &node{name: name, text: text, part: savepoint.PartKey})
	}
	for part := range savepoint.PartValue + 1 {
		if root := partNode(row, part); root != nil {
			root.part = part
			t.roots = append(t.roots, root)
		}
	}
	moment := func(millis int64) string { return fmt.Sprintf("%d (%s)", millis, report.Time(millis).Text) }
	if millis, ok := row.Timestamp(); ok {
		fact("timestamp", moment(millis))
	}
	if millis, ok := row.LastAccess(); ok {
		fact("last_access", moment(millis))
	}
	if row.HasIndex() {
		fact("index", strconv.Itoa(row.Index))
	}
	if row.HasKeyGroup() {
		fact("key_group", strconv.Itoa(row.KeyGroup))
	}
	if row.Subtask >= 0 {
		fact("subtask", strconv.Itoa(row.Subtask))
	}
	t.unfoldAll(t.roots, 40)
	return t
}

func partNode(row *savepoint.Row, part savepoint.Part) *node {
	if len(row.Bytes(part)) > mostNodes && countCommas(row) > mostNodes {
		return &node{name: part.String(), text: "has too many elements to unfold; w writes the row to a file", tone: warn}
	}
	v, err := row.Decode(part)
	switch {
	case err != nil:
		return &node{name: part.String(), text: "error: " + storage.Redact(err.Error()), tone: bad}
	case v.Kind() == value.Missing:
		return nil
	}
	return valueNode(part.String(), v)
}

// countCommas tells in flat memory about how many scalars a row has.
func countCommas(row *savepoint.Row) (commas int) {
	quoted, escaped := false, false
	count := func(text []byte) []byte {
		for _, c := range text {
			switch {
			case escaped:
				escaped = false
			case c == '\\':
				escaped = true
			case c == '"':
				quoted = !quoted
			case c == ',' && !quoted:
				commas++
			}
		}
		return text[:0]
	}
	rest, _ := row.StreamJSON(nil, count) // Decoding says what is wrong with it.
	count(rest)
	return commas
}

func valueNode(name string, v value.Value) *node {
	data, _ := v.Bytes()
	n := &node{name: name, bytes: data, isText: v.Kind() == value.String}
	switch text, _ := v.Text(); v.Kind() {
	case value.Record, value.List, value.Map:
		count := v.Len()
		if n.text, n.tone = v.Shape().String(), faint; v.Kind() != value.Record {
			n.text += ", " + report.Counted(count, "element")
		}
		if count > 0 {
			n.unfold = func() []*node {
				return childNodes(0, count, 1, func(first, end int) []*node { return members(v, first, end) })
			}
		}
	case value.Opaque:
		n.text, n.tone = fmt.Sprintf("opaque: %s of %s", report.Bytes(int64(len(data))), v.Shape().Name), warn
	case value.Bytes:
		n.text = fmt.Sprintf("%s: %.32x", report.Bytes(int64(len(data))), data)
		if len(data) > 32 {
			n.text += "…"
		}
	case value.String:
		if n.text, n.tone = shorten(value.AppendQuoted(nil, text[:runeStart(text, 2*longestPreview)])), good; len(text) > textPiece {
			n.unfold = func() []*node {
				return childNodes(0, (len(text)+textPiece-1)/textPiece, textPiece, func(first, end int) []*node { return pieces(text, first, end) })
			}
		}
	default:
		n.text = shorten(v.AppendJSON(nil))
	}
	return n
}

// childNodes makes the children from first to end, or ranges of them. A range is named in steps of scale.
func childNodes(first, end, scale int, children func(first, end int) []*node) []*node {
	step := 1
	for end-first > step*fanOut {
		step *= fanOut
	}
	if step == 1 {
		return children(first, end)
	}
	var ranges []*node
	for from := first; from < end; from += step {
		to := min(from+step, end)
		ranges = append(ranges, &node{name: fmt.Sprintf("[%d…]", from*scale), unfold: func() []*node { return childNodes(from, to, scale, children) }})
	}
	return ranges
}

// members makes the nodes of some fields, entries or elements.
func members(v value.Value, first, end int) (nodes []*node) {
	i := -1
	wanted := func() bool {
		i++
		return first <= i && i < end
	}
	for name, field := range v.Fields() {
		if wanted() {
			nodes = append(nodes, valueNode(name, field))
		}
	}
	for key, elem := range v.Entries() {
		if wanted() {
			nodes = append(nodes, valueNode(shorten(key.AppendJSON(nil)), elem))
		}
	}
	if v.Kind() == value.List {
		for elem := range v.Elems() {
			if wanted() {
				nodes = append(nodes, valueNode(fmt.Sprintf("[%d]", i), elem))
			}
		}
	}
	return nodes
}

func pieces(text []byte, first, end int) (nodes []*node) {
	for i := first; i < end; i++ {
		piece := text[runeStart(text, i*textPiece):runeStart(text, (i+1)*textPiece)]
		nodes = append(nodes, &node{name: fmt.Sprintf("[%d]", i*textPiece), text: string(piece), tone: good})
	}
	return nodes
}

func (n *node) setOpen(open bool) {
	if n.open = open && n.unfold != nil; n.open && n.children == nil {
		n.children = n.unfold()
		for _, child := range n.children {
			child.parent, child.depth, child.part = n, n.depth+1, n.part
		}
	}
}

// unfoldAll opens nodes level by level, until that has added about most lines.
func (t *tree) unfoldAll(nodes []*node, most int) {
	for queue := slices.Clone(nodes); len(queue) > 0 && most > 0; queue = queue[1:] {
		if n := queue[0]; !n.isText || len(nodes) == 1 && n == nodes[0] {
			n.setOpen(true)
			queue, most = append(queue, n.children...), most-len(n.children)
		}
	}
	t.flatten()
}

func (t *tree) flatten() {
	t.lines = nil
	var add func([]*node)
	add = func(nodes []*node) {
		for _, n := range nodes {
			if t.lines = append(t.lines, n); n.open {
				add(n.children)
			}
		}
	}
	add(t.roots)
}

func (n *node) draw(width int, current bool) string {
	mark := "  "
	if n.open {
		mark = "▾ "
	} else if n.unfold != nil {
		mark = "▸ "
	}
	margin, name, text := spaces(min(2*n.depth, width/2))+mark, report.Escape(n.name), " "+report.Escape(n.text)
	if current {
		return selected.paint(pad(margin+name+text, width))
	}
	return clip(margin+accent.paint(name)+n.tone.paint(text), width)
}

// text draws the tree for a pane.
func (t *tree) text(width int) []string {
	lines := make([]string, len(t.lines))
	for i, n := range t.lines {
		lines[i] = n.draw(width, false)
	}
	return lines
}
