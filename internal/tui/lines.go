package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// paragraphs joins blocks of lines, with an empty line between those that have any.
func paragraphs(blocks ...[]string) []string {
	var lines []string
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}

// widthOf spares most texts the search for graphemes.
func widthOf(text string) int {
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) {
		return ansi.StringWidth(text)
	}
	return len(text)
}

func clip(text string, width int) string {
	if len(text) <= width { // Nothing is wider than its bytes.
		return text
	}
	return ansi.Truncate(text, max(width, 0), "…")
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// pad makes text exactly width cells wide.
func pad(text string, width int) string {
	text = clip(text, width)
	return text + spaces(width-widthOf(text))
}

func rule(width int) string { return faint.paint(strings.Repeat("─", max(width, 0))) }

func indent(margin string, lines []string) []string {
	indented := make([]string, len(lines))
	for i, line := range lines {
		indented[i] = margin + line
	}
	return indented
}

// fill returns exactly height lines.
func fill(lines []string, height int) []string {
	filled := make([]string, max(height, 0))
	copy(filled, lines)
	return filled
}
