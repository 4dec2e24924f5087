package redistribute

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// pair is a stored operator that the job takes, or may take. operator is nil if it is not known which one does.
type pair struct {
	stored   *described
	operator *jobOperator
}

// matching is the state of pairing stored operators with the job's.
type matching struct {
	*judgement
	// takenBy has an entry for each stored operator that the job takes, nil if it is not known by which operator.
	takenBy map[savepoint.OperatorID]*jobOperator
	// shadowed holds the stored operators whose operator in the job takes other state through a uid hash.
	shadowed map[savepoint.OperatorID]*jobOperator
}

func (j *judgement) match() ([]pair, error) {
	m := matching{j, map[savepoint.OperatorID]*jobOperator{}, map[savepoint.OperatorID]*jobOperator{}}
	if err := m.assign(); err != nil {
		return nil, err
	}
	added := m.added()
	guesses := j.guessPairs(m.unclaimed(), added)
	var pairs []pair
	for _, op := range j.stored {
		match := Match{Identity: identityOf(op.Operator), Bytes: op.Bytes, States: op.stateNames()}
		operator, taken := m.takenBy[op.ID]
		switch doubt, doubtful := j.doubts[op.ID]; {
		case m.dropped(op):
			match.Status = Dropped
		case taken:
			if match.Status, pairs = Matched, append(pairs, pair{op, operator}); operator != nil {
				match.New = &operator.Identity
				m.checkNotSwapped(op, operator)
			}
		case !op.HasState():
			match.Status = Stateless
		case m.shadowed[op.ID] != nil:
			match.Status = Orphaned
			m.reportShadowed(op)
		case doubtful:
			match.Status, pairs = Undecided, append(pairs, pair{stored: op})
			j.find(Unknown, report.Finding{Code: "operator-undecided", Location: op.Location(""), Problem: doubt.why, Remedy: doubt.remedy})
		default:
			guess := guesses[op.ID]
			if match.Status, match.Because = Orphaned, guess.because; guess.operator != nil {
				match.Likely = &guess.operator.Identity
			}
			j.reportOrphan(op, guess)
		}
		j.result.Operators = append(j.result.Operators, match)
	}
	order := []Status{Orphaned, Undecided, Dropped, Matched, Stateless}
	slices.SortStableFunc(j.result.Operators, func(a, b Match) int {
		return cmp.Or(slices.Index(order, a.Status)-slices.Index(order, b.Status), cmp.Compare(b.Bytes, a.Bytes))
	})
	for _, op := range added {
		if !op.implied {
			j.result.Added, j.newcomers = append(j.result.Added, op.Identity), append(j.newcomers, op)
		}
	}
	return pairs, nil
}

func (m matching) dropped(op *described) bool { return slices.Contains(m.options.Drops, op.ID) }

func (m matching) assign() error {
	holders := map[*jobOperator]*described{}
	for _, op := range m.stored {
		id, paired := m.options.Pairs[op.ID]
		if !paired {
			id = op.ID
		}
		operator := m.byID[id]
		switch {
		case m.dropped(op):
		case operator == nil && paired:
			return fmt.Errorf("%s is paired with %s, which the new job does not have", op.Label(), id)
		case holders[operator] != nil:
			return fmt.Errorf("%s and %s cannot both go to %s; drop one of them", holders[operator].Label(), op.Label(), operator.Label())
		case operator != nil:
			m.takenBy[op.ID], holders[operator] = operator, op
		}
	}
	var unplaced []*described
	for _, hash := range m.options.UIDHashes {
		at := slices.IndexFunc(m.stored, func(op *described) bool { return op.ID == hash.Hash && !m.dropped(op) })
		operator, err := m.carrier(hash)
		switch {
		case err != nil:
			return err
		case at < 0:
			m.find(Restores, report.Finding{
				Code: "uid-hash-unused", Problem: fmt.Sprintf("No stored operator has the ID %s, so Flink ignores that uid hash.", hash.Hash),
				Remedy: `"stateinspect info" lists the stored IDs.`,
			})
		case operator != nil:
			if holder := holders[operator]; holder != nil && holder.ID != hash.Hash {
				delete(m.takenBy, holder.ID)
				m.shadowed[holder.ID] = operator
			}
			m.takenBy[hash.Hash] = operator
		case m.takenBy[hash.Hash] == nil:
			unplaced = append(unplaced, m.stored[at])
		}
	}
	m.inferCarriers(unplaced)
	return nil
}

// carrier returns nil if the hash names no operator, or one that the description may hide.
func (m matching) carrier(hash UIDHash) (*jobOperator, error) {
	if hash.Operator == "" {
		return nil, nil
	}
	if op := m.byID[savepoint.IDOf(hash.Operator)]; op != nil {
		return op, nil
	}
	named := slices.DeleteFunc(slices.Clone(m.operators), func(op *jobOperator) bool {
		return op.Name != hash.Operator && op.ID.String() != strings.ToLower(hash.Operator)
	})
	if len(named) == 1 {
		return named[0], nil
	}
	if m.format == RESTPlan || m.format == ExecutionPlan {
		return nil, nil
	}
	return nil, fmt.Errorf("the uid hash %s is set on %q, but no one operator of the new job has that uid, name or ID", hash.Hash, hash.Operator)
}

// inferCarriers places the uid hashes that were given without an operator.
func (m matching) inferCarriers(unplaced []*described) {
	if len(unplaced) == 0 {
		return
	}
	added := slices.DeleteFunc(m.added(), func(op *jobOperator) bool { return op.implied })
	guesses := m.guessPairs(unplaced, added)
	for _, op := range unplaced {
		carrier := guesses[op.ID].operator
		m.takenBy[op.ID] = carrier
		switch {
		case m.format != JobSavepoint:
		case len(added) == 0:
			m.find(Unknown, report.Finding{
				Code: "operator-undecided", Location: op.Location(""), Remedy: "Name the operator that it is set on: --uid-hash UID=HASH.",
				Problem: "Every operator of the job already has stored state, so the one with this uid hash would lose its own.",
			})
		case len(unplaced) > 1 || len(added) > 1 || carrier == nil:
			m.lower(Maps)
			m.notChecked("Which operator has the uid hash %s. Give it as --uid-hash UID=HASH.", op.ID)
		}
	}
}

func (m matching) added() []*jobOperator {
	taken := map[*jobOperator]bool{}
	for _, op := range m.takenBy {
		taken[op] = true
	}
	return slices.DeleteFunc(slices.Clone(m.operators), func(op *jobOperator) bool { return taken[op] })
}

func (m matching) unclaimed() []*described {
	return slices.DeleteFunc(slices.Clone(m.stored), func(op *described) bool {
		_, taken := m.takenBy[op.ID]
		_, doubtful := m.doubts[op.ID]
		return taken || doubtful || !op.HasState() || m.dropped(op)
	})
}

func (j *judgement) reportOrphan(op *described, guess guess) {
	problem := fmt.Sprintf("No operator of the new job has the ID %s, so Flink refuses the restore. It holds %s", op.ID, report.Bytes(op.Bytes))
	if names := op.stateNames(); len(names) > 0 {
		problem += ": " + strings.Join(names, ", ")
	}
	problem += "."
	drop := remedy.Migrate(j.sp, "--drop-operator", op.ID.String())
	advice := fmt.Sprintf("If the job still has it, call setUidHash(%q) on it and check with --uid-hash. To give up its state: %s", op.ID, drop)
	if likely := guess.operator; likely != nil {
		problem += fmt.Sprintf(" It is probably now %s: %s.", likely.Label(), guess.because)
		advice = fmt.Sprintf("Call setUidHash(%q) on that operator, or hand it the state: %s", op.ID,
			remedy.Migrate(j.sp, "--rename-uid", op.ID.String()+"="+cmp.Or(likely.UID, "NEW_UID")))
	}
	j.find(Fails, report.Finding{Code: "operator-orphaned", Location: op.Location(""), Problem: problem, Remedy: advice})
}

func (m matching) reportShadowed(op *described) {
	m.find(LosesState, report.Finding{
		Code: "uid-hash-shadows-state", Location: op.Location(""),
		Problem: "Its operator in the new job also has a uid hash, which wins. Flink drops this state without an error.",
		Remedy:  "Remove the uid hash, or set it on another operator.",
	})
}

// checkNotSwapped notices an operator without a uid whose place in the graph, and so whose ID, another has taken.
func (m matching) checkNotSwapped(op *described, operator *jobOperator) {
	if !op.HasState() || op.UID != "" || op.ID != operator.ID || op.Name == "" || operator.Name == "" ||
		unnumbered(op.Name) == unnumbered(operator.Name) {
		return
	}
	for _, namesake := range m.operators {
		keepsItsOwn := func(other *described) bool { return other.ID == namesake.ID && other.Name == namesake.Name }
		if namesake.Name == op.Name && !slices.ContainsFunc(m.stored, keepsItsOwn) {
			m.find(LosesState, report.Finding{
				Code: "operator-swapped", Location: op.Location(""),
				Problem: fmt.Sprintf("It has no uid, and %s now stands in its place in the graph. Flink gives its state to that one.", operator.Name),
				Remedy:  fmt.Sprintf("Give both operators uids, and call setUidHash(%q) on %s.", op.ID, op.Name),
			})
			return
		}
	}
}

// unnumbered drops the node number from an SQL operator's name, as in "Join[8]".
func unnumbered(name string) string { return strings.TrimRight(name, "[0123456789]") }
