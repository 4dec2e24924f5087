package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/report"
)

func (v *rescaleView) draw(width, height int) []string {
	if v.op == nil || v.loaded == nil && v.err != nil {
		return indent(" ", errorLines(v.err, width-2))
	}
	op, planned := v.operator()
	head := []string{v.dials(), v.judgement(op)}
	if bytes := v.keyGroupBytes(op); len(bytes) > 0 && height >= 16 {
		subtask, _ := v.current()
		head = append(head, keyGroupPicture(op, bytes, subtask.Index, width-2)...)
	}
	if head = indent(" ", append(head, "")); v.answer.plan == nil || !planned || len(op.Subtasks) == 0 {
		return append(head, indent(" ", v.pane.draw(contentOf(v.notes(op, width-2)), height-len(head)))...)
	}
	return append(head, v.pane.arrange(width, height-len(head), len(v.shown)+1, v.drawRows, func(width int) content {
		return contentOf(v.notes(op, width))
	})...)
}

// dials show what was asked for, at once, even while the picture is still that of the last answer.
func (v *rescaleView) dials() string {
	dial := func(name string, old, wanted int) string {
		if old == wanted {
			return fmt.Sprintf("   %s %s", name, strong.paint(strconv.Itoa(old)))
		}
		return fmt.Sprintf("   %s %d → %s", name, old, selected.paint(fmt.Sprintf(" %d ", wanted)))
	}
	return strong.paint(clip(report.Escape(v.op.Label()), 20)) +
		dial("parallelism", v.op.Parallelism, v.wanted.parallelism) + dial("max parallelism", v.op.MaxParallelism, v.maxParallelism())
}

// judgement says on one line whether anything blocks the restore, and how even the operator would be.
func (v *rescaleView) judgement(op redistribute.OperatorRescale) string {
	switch {
	case v.err != nil:
		return bad.paint("no answer")
	case v.answer.plan == nil:
		return faint.paint("working it out…")
	case v.answer.maxParallelism != v.wanted.maxParallelism:
		return warn.paint("The picture is still that of the earlier max parallelism.")
	}
	severities := map[report.Severity]int{report.Error: len(v.unreadable)}
	for _, finding := range v.findings() {
		severities[finding.Severity]++
	}
	parts := []string{good.paint("nothing blocks this scale")}
	if n := severities[report.Error]; n > 0 {
		parts[0] = bad.paint(report.Counted(n, "blocker"))
	}
	if n := severities[report.Warning]; n > 0 {
		parts = append(parts, warn.paint(report.Counted(n, "warning")))
	}
	if len(v.s.census.tallies[v.op].damage) > 0 {
		parts = append(parts, bad.paint("its files are damaged"))
	}
	if op.Skew > 0 {
		skew := report.Ratio(op.Skew)
		skew.Estimated = op.Estimated
		parts = append(parts, "skew "+skew.String())
	}
	return strings.Join(parts, faint.paint(" · "))
}

func (v *rescaleView) keyGroupBytes(op redistribute.OperatorRescale) []int64 {
	if len(op.Subtasks) == 0 {
		return nil
	}
	return v.answer.distribution.KeyGroupBytes(op.ID)
}

// notes are the blockers, then what the command prints below the operator's table, then suggestions and lesser findings.
func (v *rescaleView) notes(op redistribute.OperatorRescale, width int) []string {
	var blockers []string
	for _, err := range append(slices.Clone(v.unreadable), v.err) {
		if err != nil {
			blockers = append(blockers, errorLines(err, width)...)
		}
	}
	findings := v.findings()
	lesser := slices.IndexFunc(append(findings, report.Finding{}), func(f report.Finding) bool { return f.Severity != report.Error })
	remarks := plain.wrapAll("", v.remarks, width)
	if v.answer.suggestions != nil && len(v.answer.suggestions.Ranked) > 0 && op.Keyed {
		var best []string
		for _, s := range v.answer.suggestions.Ranked[:min(len(v.answer.suggestions.Ranked), 4)] {
			best = append(best, fmt.Sprintf("%d (%s)", s.Parallelism, report.Ratio(s.Skew)))
		}
		remarks = append(remarks, accent.wrap(fmt.Sprintf("Least skew for the job, of %d to %d: %s", v.answer.suggestions.From, v.answer.suggestions.To, strings.Join(best, ", ")), width)...)
	}
	return paragraphs(append(blockers, findingLines(findings[:lesser], width)...), remarks, findingLines(findings[lesser:], width))
}

// keyGroupPicture draws the bytes of the key groups from first to last, between the borders of the old subtasks and the new.
func keyGroupPicture(op redistribute.OperatorRescale, bytes []int64, current, width int) []string {
	const labelWidth = 4
	columns := width - labelWidth
	// A column shows the largest of its groups, so that a hot one stands out however many there are.
	heights, owners := make([]int64, columns), make([]int, columns)
	for i := range columns {
		first := i * len(bytes) / columns
		heights[i] = slices.Max(bytes[first:max((i+1)*len(bytes)/columns, first+1)])
		owners[i] = keygroup.Subtask(first, len(op.Subtasks), len(bytes))
	}
	lines := []string{""}
	if op.MaxParallelism == op.OldMaxParallelism { // After a rehash, the old borders mean nothing.
		lines = append(lines, faint.paint("old "+borders(op.OldParallelism, len(bytes), columns)))
	}
	return append(lines, append(indent(spaces(labelWidth), heatStrip(heights, owners, current)), "new "+borders(len(op.Subtasks), len(bytes), columns))...)
}

// heatStrip is two lines tall. Its colour changes at each new subtask, and the current one stands out.
func heatStrip(heights []int64, owners []int, current int) []string {
	tallest := max(slices.Max(heights), 1)
	upper, lower := make([]int64, len(heights), len(heights)+1), make([]int64, len(heights), len(heights)+1)
	for i, height := range heights {
		upper[i], lower[i] = 2*height-tallest, min(2*height, tallest)
	}
	var lines []string
	for _, half := range [][]int64{upper, lower} {
		strip := []rune(report.Strip(append(half, tallest)).Text) // The extra column fixes the scale.
		var line strings.Builder
		for first, run := 0, 0; first < len(owners); run++ {
			end, _ := slices.BinarySearch(owners, owners[first]+1)
			tone := []tone{accent, alternate}[run%2]
			if owners[first] == current {
				tone = warn
			}
			line.WriteString(tone.paint(string(strip[first:end])))
			first = end
		}
		lines = append(lines, line.String())
	}
	return lines
}

// borders marks where subtasks begin, with as many of their numbers as fit.
func borders(parallelism, groups, columns int) string {
	line := []rune(strings.Repeat("─", columns))
	column := func(subtask int) int {
		if subtask >= parallelism {
			return columns
		}
		return (keygroup.RangeOf(subtask, parallelism, groups).First*columns + groups - 1) / groups
	}
	step := 1
	for room := len(strconv.Itoa(parallelism-1)) + 1; step*columns < room*parallelism; {
		step *= 2
	}
	for subtask := 0; subtask < parallelism; subtask += step {
		at, mark := column(subtask), []rune("├"+strconv.Itoa(subtask))
		if at+len(mark) > column(subtask+step) {
			mark = mark[:1]
		}
		copy(line[at:], mark)
	}
	return string(line)
}
