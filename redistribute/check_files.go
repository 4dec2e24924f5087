package redistribute

import (
	"context"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// mostRemoteFiles is how many files can be looked for in a second, at one request each.
const mostRemoteFiles = 500

// findFileFaults returns nil if it does not look.
func findFileFaults(ctx context.Context, sp *savepoint.Savepoint) ([]report.Finding, error) {
	if !storage.SameRoot(sp.Dir, ".") && len(sp.Files()) > mostRemoteFiles {
		return nil, nil
	}
	list, err := inspect.ListFiles(ctx, sp)
	if err != nil {
		return nil, err
	}
	return list.Findings, nil
}

func (j *judgement) checkFiles(op *described) {
	for _, fault := range j.fileFaults {
		if fault.Severity == report.Error && fault.Operator == op.ID.String() {
			j.find(Unknown, fault) // Flink may reach what we cannot: it reads a checkpoint's files where they were written.
		}
	}
}
