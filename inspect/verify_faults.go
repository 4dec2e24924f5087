package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// faultLog gathers findings in bounded space, by folding repeats into one. The zero value is ready,
// and safe for concurrent use.
type faultLog struct {
	mu     sync.Mutex
	faults map[faultKey]*fault
}

// faultKey is what repeats have in common.
type faultKey struct{ operator, state, code, file string }

type fault struct {
	first  report.Finding // the one in the lowest key group, whichever scan came first
	count  int64
	groups map[int]bool
}

// mostFaultyFiles is how many files get findings of their own. The rest fold by operator, state and code.
const mostFaultyFiles = 1000

func (l *faultLog) add(finding report.Finding, file string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := faultKey{finding.Operator, finding.State, finding.Code, file}
	if l.faults[key] == nil && len(l.faults) >= mostFaultyFiles {
		key.file = ""
	}
	if l.faults == nil {
		l.faults = map[faultKey]*fault{}
	}
	f := l.faults[key]
	if f == nil {
		f = &fault{first: finding, groups: map[int]bool{}}
		l.faults[key] = f
	}
	if f.count++; finding.KeyGroup != nil {
		if f.groups[*finding.KeyGroup] = true; f.first.KeyGroup != nil && *finding.KeyGroup < *f.first.KeyGroup {
			f.first = finding
		}
	}
}

// findings is never nil.
func (l *faultLog) findings() []report.Finding {
	findings := []report.Finding{}
	for _, key := range slices.SortedFunc(maps.Keys(l.faults), func(a, b faultKey) int {
		return cmp.Or(strings.Compare(a.operator, b.operator), strings.Compare(a.state, b.state), strings.Compare(a.code, b.code), strings.Compare(a.file, b.file))
	}) {
		f := l.faults[key]
		finding := f.first
		switch more := report.Counted(f.count-1, "more fault"); {
		case len(f.groups) > 1:
			finding.Problem += fmt.Sprintf(" %s like it, in %s: %s.", more, report.Counted(len(f.groups), "key group"), listRuns(slices.Sorted(maps.Keys(f.groups))))
		case f.count > 1:
			finding.Problem += fmt.Sprintf(" %s like it.", more)
		}
		findings = append(findings, finding)
	}
	return findings
}

// listRuns writes ascending numbers as "0-3, 7", and cuts a long list short.
func listRuns(numbers []int) string {
	const most = 12
	var runs []string
	for len(numbers) > 0 && len(runs) < most {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		run := fmt.Sprint(numbers[0])
		if n > 1 {
			run += fmt.Sprint("-", numbers[n-1])
		}
		runs, numbers = append(runs, run), numbers[n:]
	}
	if len(numbers) > 0 {
		runs = append(runs, "…")
	}
	return strings.Join(runs, ", ")
}

// counted is "1 file" or "2,000 files".
func sentence(err error) string { return strings.TrimSuffix(storage.Redact(err.Error()), ".") + "." }
