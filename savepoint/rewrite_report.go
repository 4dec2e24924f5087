package savepoint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/rewrite"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Rewritten says what a rewrite did or, in a dry run, would do.
type Rewritten struct {
	Source string `json:"source"`
	Output string `json:"output"`
	DryRun bool   `json:"dry_run"`
	// Canonical is true if there is keyed state, and all of it is in the format that both heap and RocksDB restore.
	Canonical bool `json:"canonical"`
	// Files and Bytes include _metadata.
	Files    int              `json:"files"`
	Bytes    int64            `json:"bytes"`
	Changes  []Change         `json:"changes"`
	Findings []report.Finding `json:"findings"`

	advice []string
}

// Change is one thing that an edit did at one place, which it names as the source does.
type Change struct {
	// Edit is the edit's name as a flag, or "rewrite" or "repair" for what followed from the edits.
	Edit string `json:"edit"`
	report.Location
	Detail string `json:"detail"`
	// Rows is nil unless the change is about rows.
	Rows *int64 `json:"rows,omitempty"`
}

func newRewritten(sp *Savepoint, job *rewrite.Job) *Rewritten {
	r := &Rewritten{
		Source: storage.Redact(sp.Dir), Output: storage.Redact(job.Dir), DryRun: job.DryRun, Canonical: job.AllCanonical,
		Files: job.Files, Bytes: job.Bytes, Changes: []Change{}, Findings: append([]report.Finding{}, job.Ledger.Findings...),
	}
	for _, count := range job.Ledger.Counts() {
		change := Change{Edit: count.Edit, Location: count.At, Detail: count.Detail}
		if count.Rows != rewrite.Uncounted {
			change.Rows = &count.Rows
		}
		r.Changes = append(r.Changes, change)
	}
	r.advice = restoreAdvice(job)
	return r
}

func restoreAdvice(job *rewrite.Job) []string {
	location := storage.Redact(job.Dir)
	if _, err := storage.LocalPath(location); err == nil {
		location = realPath(location)
	}
	command := "flink run --fromSavepoint " + report.ShellQuote(location)
	parallelisms, maxParallelisms := map[int]bool{}, map[int]bool{}
	var rescaled, rehashed, keyed bool
	for _, op := range job.Operators {
		parallelisms[op.Parallelism], maxParallelisms[op.MaxParallelism] = true, true
		rescaled = rescaled || op.Parallelism != op.Stored.Parallelism
		rehashed = rehashed || op.MaxParallelism != op.Stored.MaxParallelism
		keyed = keyed || slices.ContainsFunc(op.Handles, func(h rewrite.Handle) bool { return h.Slot == metadata.SlotManagedKeyed })
	}
	if rescaled && len(parallelisms) == 1 {
		command += fmt.Sprintf(" --parallelism %d", slices.Collect(maps.Keys(parallelisms))[0])
	}
	advice := []string{"Restore with: " + command + " JOB.jar"}
	switch {
	case rehashed && len(maxParallelisms) == 1:
		advice = append(advice, fmt.Sprintf("The job must set its max parallelism to %d, or not at all.", slices.Collect(maps.Keys(maxParallelisms))[0]))
	case rehashed:
		advice = append(advice, "Each operator must set its new max parallelism, or none. Operators that share a chain must have the same.")
	}
	switch {
	case job.AllCanonical && job.Snapshot.Version < metadata.VersionProperties:
		advice = append(advice, "Its keyed state is canonical: both the heap and the RocksDB backend restore it, from Flink 1.13 on.")
	case job.AllCanonical:
		advice = append(advice, "Its keyed state is canonical: both the heap and the RocksDB backend restore it.")
	case keyed:
		advice = append(advice, "Its keyed state keeps its format, so restore it on the backend that wrote it.")
	}
	return advice
}

// Report shows the changes, and how to restore from the output.
func (r *Rewritten) Report() report.Report {
	shown := report.Report{Title: "Wrote " + r.Output, Findings: r.Findings, Notes: r.advice, Facts: []report.Fact{
		{Name: "From", Value: report.Text(r.Source)},
		{Name: "Files", Value: report.Count(r.Files)},
		{Name: "Size", Value: report.Bytes(r.Bytes)},
	}}
	if r.DryRun {
		shown.Title = "Would write " + r.Output
		shown.Notes = append([]string{"This was a dry run, and nothing was written."}, shown.Notes...)
	}
	if len(r.Changes) == 0 {
		shown.Facts = append(shown.Facts, report.Fact{Name: "Changes", Value: report.Text("none; it is a self-contained copy")})
		return shown
	}
	table := report.Table{Key: "changes", Title: "Changes", Columns: []string{"EDIT", "WHERE", "ROWS", "WHAT"}}
	for _, change := range r.Changes {
		var rows report.Cell
		if change.Rows != nil {
			rows = report.Count(*change.Rows)
		}
		table.Add(report.Text(change.Edit), report.Text(change.String()), rows, report.Text(change.Detail))
	}
	shown.Tables = []report.Table{table}
	return shown
}
