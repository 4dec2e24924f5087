package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// LintResult is what will hurt later.
type LintResult struct {
	// Findings come most severe first.
	Findings []report.Finding `json:"findings"`
}

// Thresholds say from where on [Lint] warns. Start from [DefaultThresholds]: a zero warns of everything.
type Thresholds struct {
	// UnionBytes is a union state's size times the parallelism.
	UnionBytes int64
	// OperatorStateBytes is what one subtask holds of an even-split or broadcast state.
	OperatorStateBytes int64
	// NoTTLBytes is the size of a keyed state that has neither TTL nor windows.
	NoTTLBytes int64
	// HeapBytes is all keyed state of the heap backend.
	HeapBytes int64
	// FullCheckpointBytes is all RocksDB state of a checkpoint that is not incremental.
	FullCheckpointBytes int64
	// Headroom is the least factor by which the max parallelism should exceed the parallelism.
	Headroom float64
	// Imbalance is the most key groups that a subtask has, over the mean.
	Imbalance float64
	// Skew is a state's largest key group over the mean. It counts only once that group has SkewBytes.
	Skew      float64
	SkewBytes int64
	// KeyBytes is what one key holds in one state.
	KeyBytes int64
	// Timers counts those of one timer queue, and TimersPerKey those of one key in it.
	Timers, TimersPerKey int64
	// MetadataBytes is the size of _metadata.
	MetadataBytes int64
}

// DefaultThresholds returns the thresholds that the command has.
func DefaultThresholds() Thresholds {
	return Thresholds{
		UnionBytes: 100_000_000, OperatorStateBytes: 100 << 20, NoTTLBytes: 1 << 30, HeapBytes: 10 << 30, FullCheckpointBytes: 10 << 30,
		Headroom: 2, Imbalance: 1.2, Skew: 5, SkewBytes: 16 << 20, KeyBytes: 16 << 20,
		Timers: 50_000_000, TimersPerKey: 10_000, MetadataBytes: 64 << 20,
	}
}

// Lint reads the snapshot once, and says what will hurt later. It stops at the first damage.
func Lint(ctx context.Context, sp *savepoint.Savepoint, limits Thresholds) (*LintResult, error) {
	// Broadcast state is left to distinctCopies, which needs its values.
	q := savepoint.Query{States: func(s *savepoint.State) bool { return s.Kind != savepoint.KindBroadcast }}
	stats, err := CollectStats(ctx, sp, q, StatsOptions{})
	if err != nil {
		return nil, err
	}
	l := &linter{sp: sp, limits: limits, findings: stats.Findings, stats: map[savepoint.OperatorID][]*StateStats{}, withoutUID: withoutUID(sp)}
	for _, state := range stats.States {
		l.stats[state.Operator] = append(l.stats[state.Operator], state)
	}
	for _, op := range sp.Operators {
		if err := l.operator(ctx, op); err != nil {
			return nil, err
		}
	}
	l.snapshot()
	findings := append(l.findings, l.losses.Findings()...)
	report.SortFindings(findings)
	return &LintResult{Findings: findings}, nil
}

type linter struct {
	sp         *savepoint.Savepoint
	limits     Thresholds
	stats      map[savepoint.OperatorID][]*StateStats
	withoutUID map[savepoint.OperatorID]bool

	heapBytes, fullBytes int64
	losses               savepoint.Losses
	findings             []report.Finding
}

func (l *linter) add(severity report.Severity, code string, at report.Location, problem, remedy string) {
	l.findings = append(l.findings, report.Finding{Code: code, Severity: severity, Location: at, Problem: problem, Remedy: remedy})
}

func warningIf(serious bool) report.Severity {
	if serious {
		return report.Warning
	}
	return report.Note
}

func (l *linter) operator(ctx context.Context, op *savepoint.Operator) error {
	if !op.HasState() {
		return nil
	}
	states, err := op.States(ctx)
	if err != nil {
		return err
	}
	l.uid(op)
	l.maxParallelism(op)
	l.kryo(op, states)
	if err := l.layouts(ctx, op); err != nil {
		return err
	}
	for _, stats := range l.stats[op.ID] {
		i := slices.IndexFunc(states, func(s *savepoint.State) bool { return s.Name == stats.State && s.Kind == stats.Kind })
		if i >= 0 && stats.Rows > 0 {
			if err := l.state(states[i], stats); err != nil {
				return err
			}
		}
	}
	if slices.ContainsFunc(states, func(s *savepoint.State) bool { return s.Kind == savepoint.KindBroadcast }) {
		return l.broadcast(ctx, op)
	}
	return nil
}

// Report has the findings and their count.
func (r *LintResult) Report() report.Report {
	counts := map[report.Severity]int{}
	for _, finding := range r.Findings {
		counts[finding.Severity]++
	}
	summary := fmt.Sprintf("%s, %s, %s.", report.Counted(counts[report.Error], "error"), report.Counted(counts[report.Warning], "warning"), report.Counted(counts[report.Note], "note"))
	if len(r.Findings) == 0 {
		summary = "No findings."
	}
	return report.Report{Findings: r.Findings, Notes: []string{summary}}
}
