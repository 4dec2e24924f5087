package tui

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/stateinspect/stateinspect/report"
)

// tone is a role that text plays.
type tone uint8

const (
	plain tone = iota
	strong
	faint
	accent
	alternate
	good
	warn
	bad
	selected
)

// styles use the terminal's own palette.
var styles = [...]lipgloss.Style{
	strong:    lipgloss.NewStyle().Bold(true),
	faint:     lipgloss.NewStyle().Faint(true),
	accent:    lipgloss.NewStyle().Foreground(lipgloss.Cyan),
	alternate: lipgloss.NewStyle().Foreground(lipgloss.Blue),
	good:      lipgloss.NewStyle().Foreground(lipgloss.Green),
	warn:      lipgloss.NewStyle().Foreground(lipgloss.Magenta),
	bad:       lipgloss.NewStyle().Foreground(lipgloss.Red),
	selected:  lipgloss.NewStyle().Reverse(true),
}

var severityTones = map[report.Severity]tone{report.Error: bad, report.Warning: warn}

// marks are what stands before and after a text of each style. Rendering each text is slow.
var marks = func() (marks [len(styles)]struct{ before, after string }) {
	for t, style := range styles {
		marks[t].before, marks[t].after, _ = strings.Cut(style.Render("x"), "x")
	}
	return marks
}()

// onLight darkens the two colours that most light themes leave too pale for text.
var onLight = strings.NewReplacer(
	marks[accent].before, ansi.Style{}.ForegroundColor(lipgloss.Color("23")).String(),
	marks[good].before, ansi.Style{}.ForegroundColor(lipgloss.Color("28")).String())

// paint styles text that is already safe for the terminal.
func (t tone) paint(text string) string {
	if t == plain || text == "" {
		return text
	}
	return marks[t].before + text + marks[t].after
}

// wrap escapes stored text, breaks it into lines and styles them. Later lines keep the indent of the first.
func (t tone) wrap(text string, width int) []string {
	body := strings.TrimLeft(text, " ")
	margin := text[:min(len(text)-len(body), max(width/2, 0))]
	lines := wrapWords(report.Escape(body), max(width-len(margin), 2))
	for i, line := range lines {
		lines[i] = margin + t.paint(line)
	}
	return lines
}

// wrapWords breaks only at spaces where it can. ansi.Wrap breaks at hyphens too, which would tear flags and paths.
func wrapWords(text string, width int) []string {
	var lines []string
	for word := range strings.SplitSeq(text, " ") {
		if last := len(lines) - 1; last >= 0 && widthOf(lines[last])+1+widthOf(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, strings.Split(ansi.Hardwrap(word, width, false), "\n")...)
		}
	}
	return lines
}

func (t tone) wrapAll(margin string, texts []string, width int) (lines []string) {
	for _, text := range texts {
		lines = append(lines, t.wrap(margin+text, width)...)
	}
	return lines
}
