package tui

import (
	"context"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// result is what an analysis returns. It also marshals to JSON.
type result interface{ Report() report.Report }

// reader gets a result, and may take long over it.
type reader func(context.Context) (result, error)

// reportView shows what a verb prints.
type reportView struct {
	document
	s      *snapshot
	verb   string
	args   []string
	read   reader
	scan   task
	result result
	err    error
}

func newReportView(s *snapshot, verb string, read reader, args ...string) *reportView {
	v := &reportView{s: s, verb: verb, args: args, read: read}
	v.text = func(width int) []string {
		switch {
		case v.err != nil:
			return errorLines(v.err, width)
		case v.result != nil:
			return reportLines(v.result.Report(), width)
		}
		return nil
	}
	return v
}

func (v *reportView) crumb() string    { return v.verb }
func (v *reportView) hide()            { v.scan.stop() }
func (v *reportView) activity() string { return v.scan.activity("reading") }

func (v *reportView) show() {
	fetch(v.s.b, &v.scan, v.read, func(r result, err error) {
		v.result, v.err = r, err
		v.changed()
	})
}

func (v *reportView) bindings() []binding {
	return v.document.bindings(
		v.s.copyCommand(v.verb, func() []string { return v.args }),
		v.s.saveReport(v.verb, func() (reader, error) { return v.read, nil }))
}

// statsView shows what stats prints for one operator or all, and fills in as the census goes.
type statsView struct {
	document
	counting
	op *savepoint.Operator
}

func newStatsView(s *snapshot, op *savepoint.Operator) *statsView {
	v := &statsView{op: op}
	if v.counting = (counting{s, s.sp.Operators, v.changed}); op != nil {
		v.operators = []*savepoint.Operator{op}
	}
	v.text = func(width int) []string {
		var caveat []string
		if err := v.incomplete(); err != nil {
			caveat = warn.wrap("Partial: "+err.Error(), width)
		}
		return paragraphs(caveat, reportLines(s.census.sum(defaultTop, v.figures()...).Report(), width))
	}
	return v
}

func (*statsView) crumb() string { return "stats" }

func (v *statsView) bindings() []binding {
	return v.document.bindings(
		v.s.copyCommand("stats", func() []string { return operatorArgs(v.op) }),
		v.s.saveReport("stats", v.wholeStats(defaultTop)))
}
