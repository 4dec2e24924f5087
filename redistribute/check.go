package redistribute

import (
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// Verdict is what will happen on restore.
type Verdict string

// The verdicts, from the best to the worst.
const (
	// Restores means that every operator maps, and that every stored type was compared with the new job's.
	Restores Verdict = "restores"
	// Maps means that every operator maps, but that some or all types could not be compared.
	Maps Verdict = "maps"
	// Unknown means that the description of the job cannot settle it. The findings say what would.
	Unknown Verdict = "unknown"
	// LosesState means that Flink starts, but that some state never reaches the job.
	LosesState Verdict = "loses-state"
	// Fails means that Flink refuses.
	Fails Verdict = "fails"
)

var verdictOrder = []Verdict{Restores, Maps, Unknown, LosesState, Fails}

// UnsetMaxParallelism says that the new job sets no max parallelism. It is Flink's own value for that.
const UnsetMaxParallelism = -1

// CheckOptions supply what a description of the job does not show. Zero values mean "not known".
type CheckOptions struct {
	// Parallelism is that of every operator that can run in parallel.
	Parallelism int
	// MaxParallelism is the one that the job sets, or [UnsetMaxParallelism].
	MaxParallelism int
	// Flink is the release that will restore, such as "1.20" or "2.2.0".
	Flink string
	// Backend is "hashmap", "rocksdb" or "forst".
	Backend   string
	UIDHashes []UIDHash

	// Pairs gives stored operators to operators of the new job, and Drops removes stored ones, as a migration would.
	// The verdict is then that of the migrated snapshot.
	Pairs map[savepoint.OperatorID]savepoint.OperatorID
	Drops []savepoint.OperatorID
}

// UIDHash is a call of setUidHash in the new job.
type UIDHash struct {
	Hash savepoint.OperatorID
	// Operator is the uid, name or ID of the operator that it is called on. If empty, that is inferred where it can be.
	Operator string
}

// Check is the verdict on a restore, and the reasons for it.
type Check struct {
	Verdict Verdict   `json:"verdict"`
	Against JobFormat `json:"against"`
	// Operators are those of the snapshot, and Added those of the job that get no state from it.
	Operators []Match    `json:"operators"`
	Added     []Identity `json:"new_operators"`
	// Findings hold an error unless the verdict is [Restores] or [Maps].
	Findings []report.Finding `json:"findings"`
	// NotChecked lists what could still go wrong, since the inputs do not show it.
	NotChecked []string `json:"not_checked"`
}

// Status is what becomes of a stored operator.
type Status string

// The statuses.
const (
	Matched   Status = "matched"   // the job has it
	Orphaned  Status = "orphaned"  // it has state, and the job lacks it
	Undecided Status = "undecided" // it has state, and the description cannot tell
	Stateless Status = "stateless" // it was not found, and has nothing to lose
	Dropped   Status = "dropped"   // it is among CheckOptions.Drops
)

// Match is a stored operator and its place in the new job.
type Match struct {
	Identity
	Status Status   `json:"status"`
	Bytes  int64    `json:"bytes"`
	States []string `json:"states"`
	// New is the operator that gets the state, if it is known.
	New *Identity `json:"new,omitempty"`
	// Likely is the added operator that an orphan probably became, and Because the reason to think so.
	Likely  *Identity `json:"likely,omitempty"`
	Because string    `json:"because,omitempty"`
}

// judgement is one run of Check.
type judgement struct {
	*Checker
	options CheckOptions
	target  target
	result  *Check
	// newcomers are the operators behind result.Added.
	newcomers []*jobOperator
	// open are the positions of the findings that make the verdict unknown.
	open []int
}

// Check gives the verdict. It reads nothing, and fails only on options that make no sense.
func (c *Checker) Check(options CheckOptions) (*Check, error) {
	j := &judgement{Checker: c, options: options, result: &Check{
		Verdict: Restores, Against: c.format, Added: []Identity{}, Findings: []report.Finding{}, NotChecked: []string{},
	}}
	if err := checkParallelism("parallelism", options.Parallelism); err != nil {
		return nil, err
	}
	err := checkParallelism("max parallelism", options.MaxParallelism)
	if err != nil && options.MaxParallelism != UnsetMaxParallelism {
		return nil, err
	}
	if j.target, err = c.targetOf(options); err != nil {
		return nil, err
	}
	pairs, err := j.match()
	if err != nil {
		return nil, err
	}
	j.checkRelease()
	for _, p := range pairs {
		j.checkParallelisms(p, pairs)
		j.checkPlatform(p.stored)
		j.checkFiles(p.stored)
		if p.operator != nil && p.operator.described != nil {
			j.checkStates(p.stored, p.operator.described)
		} else if p.stored.HasState() {
			j.lower(Maps)
		}
	}
	j.listNotChecked()
	if j.result.Verdict == Unknown {
		for _, at := range j.open {
			j.result.Findings[at].Severity = report.Error
		}
	}
	report.SortFindings(j.result.Findings)
	return j.result, nil
}

// lower makes the verdict no better than v.
func (j *judgement) lower(v Verdict) {
	if slices.Index(verdictOrder, v) > slices.Index(verdictOrder, j.result.Verdict) {
		j.result.Verdict = v
	}
}

// find records a finding that allows at best a certain verdict, which decides its severity.
func (j *judgement) find(atBest Verdict, finding report.Finding) {
	j.lower(atBest)
	switch atBest {
	case Restores:
		finding.Severity = report.Note
	case Maps:
		finding.Severity = report.Warning
	case Unknown: // Beside a certain failure, an open question is only a warning.
		finding.Severity, j.open = report.Warning, append(j.open, len(j.result.Findings))
	default:
		finding.Severity = report.Error
	}
	j.result.Findings = append(j.result.Findings, finding)
}

func (j *judgement) notChecked(format string, args ...any) {
	j.result.NotChecked = append(j.result.NotChecked, fmt.Sprintf(format, args...))
}

func (j *judgement) listNotChecked() {
	if j.format == UIDList && len(j.operators) == 0 {
		j.notChecked("Why the description of the job is empty. It is taken for a job that sets no uid.")
	}
	if j.format != JobSavepoint {
		j.lower(Maps)
		j.notChecked("State names, kinds and types. Only a savepoint of the new job shows them.")
	}
	switch j.format {
	case UIDList:
		j.notChecked("Whether a sink still has the committer that its uid implies, and which operators share a chain.")
	case ExecutionPlan:
		j.notChecked("Uids, chaining hints, slot sharing groups and the order of sinks. The IDs assume that the job has none of the first three.")
	case CompiledPlan:
		j.notChecked("The options table.exec.uid.generation and table.exec.uid.format, which are taken to have their defaults.")
	case JobSavepoint:
		j.notChecked("Whether the job still selects the same key and hashes it the same way, and the versions inside connector state.")
	}
	if j.options.Parallelism == 0 && (j.format == UIDList || j.format == CompiledPlan) {
		j.notChecked("Parallelism. Give --parallelism.")
	}
	if j.options.MaxParallelism == 0 && !slices.ContainsFunc(j.operators, func(op *jobOperator) bool { return op.maxParallelism > 0 }) {
		j.notChecked("Whether the job sets another max parallelism. Give --max-parallelism.")
	}
	if j.target.release == (release{}) {
		j.notChecked("The Flink release. Give --flink.")
	}
	if j.fileFaults == nil {
		j.notChecked(`Whether all of the snapshot's files are there, which are too many to ask a store for. Run "stateinspect files".`)
	}
	if j.options.Backend == "" {
		j.notChecked("A change of state backend. Give --backend.")
	}
}
