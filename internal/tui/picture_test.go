package tui

import (
	"cmp"
	"fmt"
	"html"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

const (
	pictureColumns, pictureRows = 80, 24
	cellWidth, cellHeight       = 8, 17
	margin, gap                 = 10, 10
	paper, ink                  = "#16181d", "#d7dae0"
)

var palette = map[string]string{"31": "#f47067", "32": "#8ddb8c", "34": "#539bf5", "35": "#dcbdfb", "36": "#56d4dd"}

// The README's picture is drawn from the real screens. "go test ./tui -run Picture -update" draws it again.
func TestPicture(t *testing.T) {
	u := browse(t, against(inShop(t), changedJob)).resize(pictureColumns, pictureRows)
	const width, height = pictureColumns*cellWidth + 2*margin, pictureRows*cellHeight + 2*margin
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="13.3">`+"\n", 2*width+gap, 2*height+gap)
	svg.WriteString("<title>stateinspect browse: states, a value with its bytes, a rescale, and UID matching</title>\n")
	for i, keys := range []string{"o enter", "enter enter", "o r +", "o u p enter j"} {
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)"><rect x="-%d" y="-%[3]d" width="%d" height="%d" rx="8" fill="%s"/>`+"\n",
			i%2*(width+gap)+margin, i/2*(height+gap)+margin, margin, width, height, paper)
		for row, line := range strings.Split(u.press(keys).b.View().Content, "\n") {
			drawLine(&svg, row, line)
		}
		svg.WriteString("</g>\n")
	}
	compareFile(t, filepath.Join(repository, "docs", "browse.svg"), svg.String()+"</svg>\n")
}

// drawLine relies on each styled run of a screen having one attribute, and ending in a reset.
func drawLine(svg *strings.Builder, row int, line string) {
	column := 0
	for run := range strings.SplitSeq("\x1b[m"+line, "\x1b[") {
		code, text, _ := strings.Cut(run, "m")
		style := fmt.Sprintf(`fill="%s"`, cmp.Or(palette[code], ink))
		switch code {
		case "1":
			style = `fill="#fff" font-weight="bold"`
		case "2":
			style = `fill="#7d8590"`
		case "7":
			fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="%d" %s/>`, column*cellWidth, row*cellHeight, ansi.StringWidth(text)*cellWidth, cellHeight, style)
			style = fmt.Sprintf(`fill="%s"`, paper)
		}
		drawRun(svg, column*cellWidth, row*cellHeight, text, style)
		column += ansi.StringWidth(text)
	}
	svg.WriteString("\n")
}

// drawRun places each word by itself and draws lines and blocks as shapes, so that any font keeps the columns.
func drawRun(svg *strings.Builder, x, y int, text, style string) {
	var shapes, word strings.Builder
	letters := 0
	for _, c := range text + " " {
		box := func(left, top, width, height int) {
			fmt.Fprintf(&shapes, "M%d %dh%dv%dh-%[3]dz", x+left, y+top, width, height)
		}
		switch {
		case c >= '▁' && c <= '█':
			height := int(c-'▀') * (cellHeight - 1) / 8
			box(0, cellHeight-height, cellWidth, height)
		case c >= '▉' && c <= '▏':
			box(0, 1, int('▐'-c), cellHeight-1)
		case c == '─':
			box(0, cellHeight/2, cellWidth, 1)
		case c == '│':
			box(cellWidth/2, 0, 1, cellHeight)
		case c == '├':
			box(0, 2, 1, cellHeight-4)
			box(0, cellHeight/2, cellWidth, 1)
		case c != ' ':
			word.WriteRune(c)
			letters, x = letters+1, x+cellWidth
			continue
		}
		if letters > 0 {
			fmt.Fprintf(svg, `<text x="%d" y="%d" textLength="%d" %s>%s</text>`, x-letters*cellWidth, y+13, letters*cellWidth, style, html.EscapeString(word.String()))
		}
		word.Reset()
		letters, x = 0, x+cellWidth
	}
	if shapes.Len() > 0 {
		fmt.Fprintf(svg, `<path d="%s" %s/>`, shapes.String(), style)
	}
}
