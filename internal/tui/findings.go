package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// examination is a verb that looks for faults, and how far it has come.
type examination struct {
	verb   string
	read   reader
	done   bool
	result result
	err    error
}

// sourced is a finding, and the verb that made it.
type sourced struct {
	report.Finding
	by *examination
}

// findingsView lists what lint and verify find, each as soon as it has ended.
type findingsView struct {
	table[sourced]
	s            *snapshot
	examinations []*examination
	scan         task
}

func newFindingsView(s *snapshot) view {
	v := &findingsView{s: s, examinations: []*examination{
		{verb: "lint", read: func(ctx context.Context) (result, error) {
			return inspect.Lint(ctx, s.sp, inspect.DefaultThresholds())
		}},
		{verb: "verify", read: func(ctx context.Context) (result, error) { return inspect.Verify(ctx, s.sp, savepoint.Query{}) }},
	}}
	v.table = table[sourced]{b: s.b, head: v.summary, details: func(f sourced, width int) []string {
		return findingLines([]report.Finding{f.Finding}, width)
	}}
	return v
}

func (*findingsView) crumb() string { return "findings" }
func (v *findingsView) hide()       { v.scan.stop() }

// next returns the first examination that has not ended, or nil.
func (v *findingsView) next() *examination {
	for _, e := range v.examinations {
		if !e.done {
			return e
		}
	}
	return nil
}

func (v *findingsView) activity() string {
	if e := v.next(); e != nil {
		return v.scan.activity(e.verb)
	}
	return ""
}

func (v *findingsView) show() {
	if e := v.next(); e != nil {
		progress := follow(v.s.sp)
		fetch(v.b, &v.scan, e.read, func(r result, err error) {
			if e.done, e.err = true, err; err == nil {
				e.result = r
			}
			v.update()
			v.show()
		})
		v.scan.progress = progress
	}
}

func (v *findingsView) update() {
	var items []item[sourced]
	for _, severity := range []report.Severity{report.Error, report.Warning, report.Note} {
		for _, e := range v.examinations {
			if e.result == nil {
				continue
			}
			for i, f := range e.result.Report().Findings {
				if f.Severity == severity {
					cells := []report.Cell{report.Text(string(severity)), report.Text(f.Code), report.Text(f.Location.String()), report.Text(f.Problem)}
					items = append(items, item[sourced]{gridRow{cells, severityTones[severity]}, fmt.Sprint(e.verb, i), sourced{f, e}})
				}
			}
		}
	}
	v.set([]string{"SEVERITY", "CODE", "WHERE", "PROBLEM"}, items)
}

func (v *findingsView) summary(width int) (lines []string) {
	const nameWidth = 8
	for _, e := range v.examinations {
		text := []string{faint.paint("has not finished")}
		if e.err != nil {
			text = []string{bad.paint(clip("stopped: "+report.Escape(e.err.Error()), width-nameWidth))}
		} else if e.done {
			text = plain.wrap(strings.Join(e.result.Report().Notes, " "), width-nameWidth)
		}
		lines = slices.Concat(lines, []string{strong.paint(pad(e.verb, nameWidth)) + text[0]}, indent(spaces(nameWidth), text[1:]))
	}
	return append(lines, "")
}

// bindings copy and write for the verb that made the selected finding.
func (v *findingsView) bindings() []binding {
	e := v.examinations[0]
	if f, ok := v.current(); ok {
		e = f.by
	}
	return v.table.bindings(
		v.opens("go there", "go to the place of the finding", func(f sourced) { v.s.jumpTo(f.Location) }),
		v.s.copyCommand(e.verb, func() []string { return nil }),
		v.s.saveReport(e.verb, ready(func() (result, error) {
			if !e.done {
				return nil, errUnfinished
			}
			return e.result, e.err
		})))
}
