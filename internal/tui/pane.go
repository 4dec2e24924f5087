package tui

import (
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/report"
)

// pane holds the details of the selection: beside the list if the screen is wide, else below it.
type pane struct {
	top, page int
	hidden    int // lines that did not fit when it was last drawn
}

// content is lines that are made only when they are drawn.
type content struct {
	count int
	line  func(int) string
}

func contentOf(lines []string) content {
	return content{len(lines), func(i int) string { return lines[i] }}
}

func (p *pane) bindings() []binding {
	return []binding{
		bind("J", "", "scroll the details down", func() { p.top += min(p.page, p.hidden) }),
		bind("K", "", "scroll the details up", func() { p.top = max(p.top-p.page, 0) }),
	}
}

// wideScreen is the width from which a pane stands beside its list.
const wideScreen = 130

// arrange draws a list that would like wanted lines, and its details.
func (p *pane) arrange(width, height, wanted int, list func(width, height int) []string, details func(width int) content) []string {
	if width >= wideScreen {
		return p.beside(width, height, min(width-88, width*2/5, 80), list, details)
	}
	c := details(width - 2)
	if c.count == 0 || height < 8 {
		return list(width, height)
	}
	listHeight := min(wanted, max(height-1-c.count, height*3/5))
	return slices.Concat(fill(list(width, listHeight), listHeight), []string{rule(width)}, indent(" ", p.draw(c, height-listHeight-1)))
}

func (p *pane) beside(width, height, paneWidth int, list func(width, height int) []string, details func(width int) content) []string {
	listWidth := width - paneWidth - 2
	lines, border := fill(list(listWidth, height), height), faint.paint("│ ")
	for i, detail := range fill(p.draw(details(paneWidth), height), height) {
		lines[i] = pad(lines[i], listWidth) + border + detail
	}
	return lines
}

func (p *pane) draw(c content, height int) []string {
	if p.page = height; c.count > height {
		p.page = max(height-1, 1)
	}
	p.top = max(min(p.top, c.count-p.page), 0)
	var lines []string
	for i := p.top; i < min(p.top+p.page, c.count); i++ {
		lines = append(lines, c.line(i))
	}
	if p.hidden = c.count - p.top - len(lines); len(lines) < c.count {
		lines = append(lines, faint.paint(fmt.Sprintf("%s below; J and K scroll", report.Counted(p.hidden, "line"))))
	}
	return lines
}
