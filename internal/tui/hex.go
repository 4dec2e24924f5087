package tui

import (
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/report"
)

func bytesPerLine(screenWidth int) int {
	if screenWidth >= wideScreen+10 {
		return 16
	}
	return 8
}

// hexDump has a heading, and then lines of offset, bytes and their printable characters.
func hexDump(name string, data []byte, perLine int) (dump content, width int) {
	digits := max(len(fmt.Sprintf("%x", len(data))), 4)
	return content{1 + (len(data)+perLine-1)/perLine, func(i int) string {
		if i == 0 {
			return faint.paint(report.Escape(name) + ", " + report.Counted(len(data), "byte"))
		}
		offset := (i - 1) * perLine
		line := data[offset:min(offset+perLine, len(data))]
		text := slices.Clone(line)
		for i, c := range text {
			if c < ' ' || c > '~' {
				text[i] = '.'
			}
		}
		return fmt.Sprintf("%s %-*s %s", faint.paint(fmt.Sprintf("%0*x", digits, offset)), 3*perLine-1, fmt.Sprintf("% x", line), good.paint(string(text)))
	}}, digits + 4*perLine + 1
}
