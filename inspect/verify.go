package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Verification says whether a snapshot is whole.
type Verification struct {
	// Files counts those that were looked for, beside _metadata, and Rows those that were read.
	Files int   `json:"files"`
	Rows  int64 `json:"rows"`
	// NotChecked names what no one could check without the job's classes.
	NotChecked []string `json:"not_checked"`
	// Findings has all damage. Repeats within one state and file are folded into the first.
	Findings []report.Finding `json:"findings"`
}

// Verify checks that every file is there and of the right size, that every checksum holds, that
// every row decodes, and that every key whose hash is certain lies in its key group. It goes on past
// damage, which is no error. q narrows what is checked; of its shards, the first looks for the files.
func Verify(ctx context.Context, sp *savepoint.Savepoint, q savepoint.Query) (*Verification, error) {
	q.SizesOnly = false
	splits, err := sp.Splits(ctx, q)
	if err != nil {
		return nil, err
	}
	v := &verifier{sp: sp, query: &q, result: &Verification{NotChecked: []string{}}, absent: map[string]bool{}}
	if err := v.checkFiles(ctx); err != nil {
		return nil, err
	}
	err = scan.Each(ctx, splits, sp.Options().Jobs, func(ctx context.Context, _ int, split savepoint.Split) error {
		if split.KeyGroups.First == split.Handle.KeyGroups.First { // Just one split of each handle, in whichever shard.
			v.checkHandle(ctx, split.Handle)
		}
		v.checkRows(ctx, split)
		return nil
	})
	if err != nil {
		return nil, err
	}
	v.result.Merge(&Verification{Findings: append(v.faults.findings(), v.losses.Findings()...)})
	return v.result, nil
}

// VerifyUnopened turns a failure of [savepoint.Open] into a result if it says that _metadata is damaged. Any other it returns.
func VerifyUnopened(err error) (*Verification, error) {
	_, malformed := errors.AsType[*wire.Error](err)
	if !malformed || errors.Is(err, metadata.ErrVersion) || errors.Is(err, metadata.ErrNotMetadata) {
		return nil, err
	}
	return &Verification{NotChecked: []string{"all that _metadata points to"}, Findings: []report.Finding{
		{Code: "metadata-damaged", Severity: report.Error, Problem: sentence(err), Remedy: recopy},
	}}, nil
}

// Merge adds the result of another shard of the same query.
func (v *Verification) Merge(other *Verification) {
	v.Files += other.Files
	v.Rows += other.Rows
	v.NotChecked = append(v.NotChecked, other.NotChecked...)
	slices.Sort(v.NotChecked)
	v.NotChecked = slices.Compact(v.NotChecked)
	v.Findings = append(append([]report.Finding{}, v.Findings...), other.Findings...)
	report.SortFindings(v.Findings)
}

type verifier struct {
	sp     *savepoint.Savepoint
	query  *savepoint.Query
	faults faultLog
	losses savepoint.Losses
	absent map[string]bool // the operators that have a finding for a missing file

	mu     sync.Mutex
	result *Verification
}

func (v *verifier) checkFiles(ctx context.Context) error {
	if v.query.Shard.Index > 0 {
		return nil
	}
	files := v.sp.Files()
	if v.query.Operator != "" {
		op, err := v.sp.Operator(v.query.Operator)
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(file savepoint.File) bool { return file.Operator != op })
	}
	v.result.Files = len(files)
	err := lookForFiles(ctx, v.sp, files, &v.faults, func(File) {})
	for key := range v.faults.faults {
		v.absent[key.operator] = v.absent[key.operator] || key.code == codeFileMissing
	}
	return err
}

func (v *verifier) checkHandle(ctx context.Context, h *savepoint.Handle) {
	op := h.Operator
	if want := keygroup.RangeOf(h.Subtask, op.Parallelism, op.MaxParallelism); h.Slot == savepoint.SlotKeyed && h.KeyGroups != want {
		v.faults.add(report.Finding{
			Code: "key-groups-misassigned", Severity: report.Error, Location: op.Location(""), Remedy: recopy,
			Problem: fmt.Sprintf("Subtask %d has key groups %s, but at parallelism %d of at most %d Flink gives it %s.",
				h.Subtask, h.KeyGroups, op.Parallelism, op.MaxParallelism, want),
		}, "")
	}
	header, err := h.Header(ctx)
	if err != nil {
		return // The scan reports it.
	}
	if header.WrongOffsets {
		finding := remedy.WrongOffsets(v.sp, op)
		finding.Severity = report.Warning // It is whole: just as Flink wrote it.
		v.faults.add(finding, "")
	}
	for _, err := range h.Checksums(ctx) {
		v.logReadError("checksum", err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, state := range header.States {
		if !v.query.Selects(state) {
			continue
		}
		if slices.ContainsFunc(partShapes(state), mayBeOpaque) {
			v.notChecked("the opaque bytes of " + state.Label())
		}
		if state.Kind.Keyed() && !state.HashCertain() {
			v.notChecked("the key groups of " + op.Label() + ", whose keys' hashCode is not known")
		}
	}
}

func (v *verifier) notChecked(what string) {
	if at, found := slices.BinarySearch(v.result.NotChecked, what); !found {
		v.result.NotChecked = slices.Insert(v.result.NotChecked, at, what)
	}
}

// partShapes is indexed by [savepoint.Part].
func partShapes(state *savepoint.State) []*value.Shape {
	return []*value.Shape{state.Key, state.Namespace, state.MapKey, state.Value}
}

func mayBeOpaque(shape *value.Shape) bool {
	return shape != nil && shape.Contains(func(s *value.Shape) bool { return s.Kind == value.Opaque })
}

func (v *verifier) checkRows(ctx context.Context, split savepoint.Split) {
	var checker savepoint.RowChecker
	var rows int64
	for row, err := range checker.Rows(ctx, split) {
		if err != nil {
			v.logReadError("data-damaged", v.losses.Absorb(err))
			continue
		}
		rows += row.Count()
		home, err := checker.Check(row)
		if err != nil {
			v.logReadError("row-undecodable", err)
		}
		if home != row.KeyGroup {
			v.logMisfiled(row, home)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.result.Rows += rows
}

func (v *verifier) logMisfiled(row *savepoint.Row, home int) {
	key, _ := row.Key() // It has just been checked.
	at := row.Operator.Location(row.State.Name)
	at.KeyGroup, at.Key = new(row.KeyGroup), key.String()
	v.faults.add(report.Finding{
		Code: "key-misfiled", Severity: report.Error, Location: at,
		Problem: fmt.Sprintf("Key %.80s belongs in key group %d. Flink restores it without an error, and the job never finds it.", at.Key, home),
		Remedy:  "If a tool wrote this snapshot, fix its key groups. " + recopy,
	}, "")
}

// logReadError passes over nil, and over a cancellation, which ends the scan anyway.
func (v *verifier) logReadError(code string, err error) {
	failure, ok := errors.AsType[*savepoint.ReadError](err)
	if !ok {
		return
	}
	finding := report.Finding{
		Code: code, Severity: report.Error, Location: failure.Operator.Location(failure.State), Problem: sentence(failure.Err), Remedy: recopy,
	}
	if failure.KeyGroup >= 0 {
		finding.KeyGroup = &failure.KeyGroup
	}
	var file string
	fault, located := errors.AsType[*layout.Fault](err)
	if located {
		file = fault.Location
	}
	_, truncated := errors.AsType[*storage.TruncatedError](err)
	_, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist) && v.absent[finding.Operator]:
		return
	case errors.Is(err, fs.ErrNotExist):
		finding.Code, finding.Remedy = codeFileMissing, failure.Remedy()
	case errors.Is(err, errors.ErrUnsupported):
		finding.Code, finding.Remedy = "format-unsupported", failure.Remedy()
	case unreadable || errors.Is(err, fs.ErrPermission):
		finding.Code, finding.Remedy = codeFileUnreadable, retry
	case code == "checksum" && (truncated || file == ""): // The database cannot be opened, and the scan says so too.
		return
	}
	v.faults.add(finding, file)
}

// Report has the findings and a verdict.
func (v *Verification) Report() report.Report {
	checked := fmt.Sprintf("_metadata, %s and %s", report.Counted(v.Files, "other file"), report.Counted(v.Rows, "row"))
	verdict := "No damage in " + checked + "."
	if report.HasErrors(v.Findings) {
		verdict = "Not found whole. Checked " + checked + "."
	}
	r := report.Report{Findings: v.Findings, Notes: []string{verdict}}
	for _, what := range v.NotChecked {
		r.Notes = append(r.Notes, "Not checked: "+what+".")
	}
	return r
}
