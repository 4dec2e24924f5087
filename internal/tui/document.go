package tui

import (
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/report"
)

// document is text to scroll through. Views embed it.
type document struct {
	// text gives the lines for a width. They are kept until that changes, or changed is called.
	text func(width int) []string

	lines  []string
	width  int
	scroll cursor
}

func (d *document) changed() { d.width = 0 }

func (d *document) bindings(own ...binding) []binding {
	return append(own, d.scroll.bindings(len(d.lines)-d.scroll.page+1, func() {})...)
}

func (d *document) draw(width, height int) []string {
	if d.width != width {
		d.width, d.lines = width, indent(" ", d.text(width-1))
	}
	if len(d.lines) <= height {
		d.scroll = cursor{page: height}
		return d.lines
	}
	d.scroll.page = height - 1
	d.scroll.at = clamp(d.scroll.at, len(d.lines)-d.scroll.page+1)
	end := d.scroll.at + d.scroll.page
	return append(slices.Clone(d.lines[d.scroll.at:end]), faint.paint(fmt.Sprintf(" %s below", report.Counted(len(d.lines)-end, "line"))))
}

// still is the part of a view that reads nothing.
type still struct{}

func (still) show()            {}
func (still) hide()            {}
func (still) activity() string { return "" }
