package redistribute

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/report"
)

// settings are an operator's parallelism and max parallelism in the new job, or 0 where they are not known.
type settings struct {
	parallelism, maxParallelism int
	// explicit says that the job sets the max parallelism. If it does not, the operator adopts the stored one.
	explicit bool
}

func (j *judgement) settingsOf(p pair) settings {
	var s settings
	if p.operator != nil {
		s.parallelism, s.maxParallelism = p.operator.parallelism, p.operator.maxParallelism
		s.explicit = s.maxParallelism != 0 && s.maxParallelism != keygroup.DefaultMaxParallelism(max(s.parallelism, 1))
	}
	if isPinned(j.sp, p.stored.Operator) {
		return s
	}
	if s.parallelism = cmp.Or(j.options.Parallelism, s.parallelism); j.options.MaxParallelism > 0 {
		s.maxParallelism, s.explicit = j.options.MaxParallelism, true
	}
	return s
}

func (j *judgement) checkParallelisms(p pair, all []pair) {
	op, s := p.stored, j.settingsOf(p)
	// Operators that run at one parallelism may share a chain, which no description shows for certain.
	mayShareChain := func(with func(*described) bool) bool {
		return slices.ContainsFunc(all, func(other pair) bool {
			parallelism := j.settingsOf(other).parallelism
			return other.stored != op && with(other.stored) && (parallelism == 0 || parallelism == s.parallelism)
		})
	}
	undecided := func(problem, advice string) {
		j.find(Unknown, report.Finding{Code: "max-parallelism-undecided", Location: op.Location(""), Problem: problem, Remedy: advice})
	}
	differs := s.maxParallelism != 0 && s.maxParallelism != op.MaxParallelism
	switch above := s.parallelism > op.MaxParallelism; {
	case differs && s.explicit:
		j.find(Fails, report.Finding{
			Code: "max-parallelism-changed", Location: op.Location(""),
			Problem: fmt.Sprintf("The job sets max parallelism %d where the snapshot has %d, so Flink refuses the restore.", s.maxParallelism, op.MaxParallelism),
			Remedy: fmt.Sprintf("Set it back to %d or remove the setting, or move the keys: %s", op.MaxParallelism,
				remedy.Migrate(j.sp, j.maxParallelismEdits(s.maxParallelism, all)...)),
		})
	case above && (s.explicit || op.HasState() || op.Reported()):
		j.find(Fails, aboveMax(j.sp, op.Operator, s.parallelism, op.MaxParallelism))
	case above && mayShareChain(func(other *described) bool { return other.Reported() }):
		undecided(fmt.Sprintf("Parallelism %d is above its max parallelism of %d. It has no state, so Flink refuses only if it shares a chain with state.",
			s.parallelism, op.MaxParallelism), "Remove it from the snapshot: "+remedy.Migrate(j.sp, "--drop-operator", op.ID.String()))
	case differs && j.options.MaxParallelism != UnsetMaxParallelism:
		undecided(fmt.Sprintf("The snapshot has max parallelism %d and the job %d, which is also Flink's default. Flink refuses if the job "+
			"sets that value, and adopts the stored one if it sets none.", op.MaxParallelism, s.maxParallelism),
			fmt.Sprintf("Say which: --max-parallelism %d if the job sets it, or --max-parallelism -1 if it sets none.", s.maxParallelism))
	case differs && mayShareChain(func(other *described) bool { return other.MaxParallelism != op.MaxParallelism }):
		undecided(fmt.Sprintf("It adopts its stored max parallelism of %d, and fails if it now shares a chain with an operator that stored another.", op.MaxParallelism),
			fmt.Sprintf("Call setMaxParallelism(%d) and startNewChain() where the old job's chain started, and on the operator after it.", op.MaxParallelism))
	case op.layout != "" && j.adoptsMaxParallelism(op, s):
		if added := j.addedAt(s.parallelism); added != nil {
			undecided(fmt.Sprintf("Unless the job sets max parallelism %d, it fails if it shares a chain with the new operator %s, "+
				"whose default of %d may win.", op.MaxParallelism, added.Label(), keygroup.DefaultMaxParallelism(s.parallelism)),
				fmt.Sprintf("Call setMaxParallelism(%d) where its chain starts, and say so: --max-parallelism %d.", op.MaxParallelism, op.MaxParallelism))
		}
	}
}

// adoptsMaxParallelism reports whether the job may set none, and Flink's default for it is not the stored one.
func (j *judgement) adoptsMaxParallelism(op *described, s settings) bool {
	unset := j.options.MaxParallelism == UnsetMaxParallelism || s.maxParallelism != 0
	return unset && !s.explicit && s.parallelism != 0 && keygroup.DefaultMaxParallelism(s.parallelism) != op.MaxParallelism
}

// addedAt returns an operator that gets no stored state and may run at a parallelism, or nil.
func (j *judgement) addedAt(parallelism int) *jobOperator {
	for _, op := range j.newcomers {
		// A REST plan shows only the first operator of each chain, and a keyed operator starts its own.
		follows := j.format != RESTPlan && (op.described == nil || op.described.layout == "")
		if follows && cmp.Or(j.options.Parallelism, op.parallelism, parallelism) == parallelism {
			return op
		}
	}
	return nil
}

// maxParallelismEdits moves every operator that is to have this max parallelism. It names them unless that is all.
func (j *judgement) maxParallelismEdits(maxParallelism int, all []pair) []string {
	const flag = "--max-parallelism"
	var named []string
	everyOne := true
	for _, p := range all {
		switch s := j.settingsOf(p); {
		case s.maxParallelism != maxParallelism:
			everyOne = everyOne && isPinned(j.sp, p.stored.Operator)
		case p.stored.MaxParallelism != maxParallelism:
			named = append(named, flag, fmt.Sprintf("%s=%d", p.stored.ID, maxParallelism))
		}
	}
	if everyOne {
		return []string{flag, fmt.Sprint(maxParallelism)}
	}
	return named
}
