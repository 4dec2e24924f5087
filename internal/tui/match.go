package tui

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/redistribute"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/migrate"
)

// choices say what a migration does with stored operators: it gives them to a new one or, where that is nil, drops them.
type choices map[savepoint.OperatorID]*redistribute.Identity

func (c choices) options() redistribute.CheckOptions {
	options := redistribute.CheckOptions{Pairs: map[savepoint.OperatorID]savepoint.OperatorID{}}
	for id, to := range c {
		if to == nil {
			options.Drops = append(options.Drops, id)
		} else {
			options.Pairs[id] = to.ID
		}
	}
	return options
}

// counterparts is a row of the matching. An operator that is only in the new job has no stored side.
type counterparts struct {
	stored *redistribute.Match
	added  redistribute.Identity
}

// matchView has the stored operators beside those of the new job, under the verdict.
type matchView struct {
	table[counterparts]
	still
	s       *snapshot
	choices choices
	check   *redistribute.Check
	err     error
}

func newMatchView(s *snapshot) view {
	v := &matchView{s: s}
	v.table = table[counterparts]{b: s.b, head: v.verdict, details: v.describe, empty: "There are no operators to match."}
	v.err = v.decide(choices{})
	return v
}

func (*matchView) crumb() string { return "uids" }

// decide adopts choices, unless they contradict each other.
func (v *matchView) decide(c choices) error {
	check, err := v.s.checker.Check(c.options())
	if err != nil {
		return err
	}
	if v.check != nil { // Rows stay where they are, so that one can work down the list.
		before := map[savepoint.OperatorID]int{}
		for i, op := range v.check.Operators {
			before[op.ID] = i
		}
		slices.SortFunc(check.Operators, func(a, b redistribute.Match) int { return before[a.ID] - before[b.ID] })
	}
	v.choices, v.check = c, check
	tones := map[redistribute.Status]tone{redistribute.Orphaned: bad, redistribute.Undecided: warn, redistribute.Stateless: faint, redistribute.Dropped: warn}
	shown := check.Report().Tables[0]
	v.setReport(shown, func(row int) (string, counterparts, tone) {
		if row >= len(check.Operators) {
			added := check.Added[row-len(check.Operators)]
			return "new " + added.ID.String(), counterparts{added: added}, accent
		}
		stored := &check.Operators[row]
		if c[stored.ID] != nil {
			shown.Rows[row][0] = report.Text("paired")
			return stored.ID.String(), counterparts{stored: stored}, good
		}
		return stored.ID.String(), counterparts{stored: stored}, tones[stored.Status]
	})
	return nil
}

// change tries the choices with one edit.
func (v *matchView) change(edit func(choices)) {
	c := maps.Clone(v.choices)
	edit(c)
	if err := v.decide(c); err != nil {
		v.b.complain(err)
	}
}

func (v *matchView) verdict(width int) []string {
	if v.err != nil {
		return errorLines(v.err, width)
	}
	verdict, tone, when := v.check.Verdict, good, ""
	if report.HasErrors(v.check.Findings) {
		tone = bad
	}
	if len(v.choices) > 0 {
		when = " after migrating with " + report.Counted(len(v.choices), "edit")
	}
	return append(tone.wrap(fmt.Sprintf("Verdict%s: %s (%s)", when, strings.ToUpper(string(verdict)), verdict.Meaning()), width), "")
}

func (v *matchView) describe(row counterparts, width int) []string {
	id, about := row.added.ID, row.added.Label()+" starts with no state."
	if row.stored != nil {
		id, about = row.stored.ID, row.stored.Label()+" has no named states."
		if len(row.stored.States) > 0 {
			about = row.stored.Label() + " has " + strings.Join(row.stored.States, ", ") + "."
		}
	}
	here, elsewhere := []report.Finding(nil), 0
	for _, finding := range v.check.Findings {
		if finding.Operator == id.String() || finding.Operator == "" {
			here = append(here, finding)
		} else {
			elsewhere++
		}
	}
	lines := paragraphs(findingLines(here, width), append(plain.wrap(about, width), faint.paint("ID "+id.String())))
	if elsewhere > 0 {
		lines = append(lines, warn.wrap(report.Counted(elsewhere, "finding")+" about other operators; i shows all.", width)...)
	}
	return lines
}

func (v *matchView) bindings() []binding {
	if v.err != nil {
		return nil
	}
	s, check := v.s, v.check
	stored := func(do func(*redistribute.Match)) func(counterparts) {
		return func(row counterparts) {
			if row.stored == nil {
				s.b.say("Choose the stored operator whose state this one should get.")
				return
			}
			do(row.stored)
		}
	}
	return v.table.bindings(
		v.opens("states", "show the stored operator's states", stored(func(op *redistribute.Match) { s.jumpTo(report.Location{Operator: op.ID.String()}) })).unlabelled(),
		bind("p", "pair", "give the operator's state to a new operator", v.withCurrent(stored(v.askPartner))),
		bind("x", "drop", "mark the operator's state to be dropped", v.withCurrent(stored(func(op *redistribute.Match) {
			v.change(func(c choices) { c[op.ID] = nil })
		}))),
		bind("z", "undo", "take back the choice for this operator", v.withCurrent(stored(func(op *redistribute.Match) {
			v.change(func(c choices) { delete(c, op.ID) })
		}))),
		bind("w", "write plan", "write the choices as a plan for migrate", v.askSave),
		bind("i", "report", "show the whole report, with what was not checked", func() {
			s.b.push(newReportView(s, "check", func(context.Context) (result, error) { return check, nil }, "--against", s.b.options.Against))
		}),
		s.copyCommand("check", func() []string { return []string{"--against", s.b.options.Against} }).unlabelled())
}

func (v *matchView) askPartner(op *redistribute.Match) {
	if len(v.check.Added) == 0 {
		v.b.say("Every operator of the new job has its state already.")
		return
	}
	var items []item[redistribute.Identity]
	for _, added := range v.check.Added {
		at, why := len(items), ""
		if added.UID != "" {
			why = added.Name
		}
		if op.Likely != nil && op.Likely.ID == added.ID {
			at, why = 0, "likely: "+op.Because
		}
		cells := []report.Cell{report.Text(added.Label()), report.Text(added.ID.String()[:8]), report.Text(why)}
		items = slices.Insert(items, at, item[redistribute.Identity]{gridRow{cells: cells}, added.ID.String(), added})
	}
	partners := newChooser(v.b, "pair "+op.Label(), "pair", "give the state to this operator", func(partner redistribute.Identity) {
		v.b.back()
		v.pair(op.ID, partner)
	})
	partners.head = func(width int) []string {
		return append(plain.wrap("Which new operator gets the state of "+op.Label()+"?", width), "")
	}
	partners.set([]string{"NEW OPERATOR", "ID", ""}, items)
	v.b.push(partners)
}

// pair asks for the partner's uid if the new job's description has only its hash.
func (v *matchView) pair(stored savepoint.OperatorID, partner redistribute.Identity) {
	accept := func(uid string) error {
		if partner.UID = uid; uid != "" && savepoint.IDOf(uid) != partner.ID {
			return fmt.Errorf("%q hashes to %s, but this operator is %s", uid, savepoint.IDOf(uid), partner.ID)
		}
		v.change(func(c choices) { c[stored] = &partner })
		return nil
	}
	if partner.UID == "" || accept(partner.UID) != nil {
		v.b.ask("uid of "+clip(report.Escape(partner.Label()), 30)+":", "", "The new job's description hides it. Leave it empty to pair by ID.", accept)
	}
}

// plan has the drops first, since a pairing may take the ID of an operator that is dropped.
func (v *matchView) plan() *migrate.Plan {
	var drops, renames []migrate.Step
	for _, op := range v.s.sp.Operators {
		name := operatorName(op)
		switch to, chosen := v.choices[op.ID]; {
		case !chosen:
		case to == nil:
			drops = append(drops, migrate.DropOperator{Operator: name})
		case to.UID != "":
			renames = append(renames, migrate.RenameUID{Operator: name, To: to.UID})
		default:
			renames = append(renames, migrate.RenameID{Operator: name, To: to.ID.String()})
		}
	}
	return &migrate.Plan{Steps: append(drops, renames...)}
}

func (v *matchView) askSave() {
	if len(v.choices) == 0 {
		v.b.say("There is nothing to write yet: p pairs an operator, and x drops one.")
		return
	}
	s, plan := v.s, v.plan()
	s.askFile("plan.yaml", "A plan for migrate --plan. The snapshot stays as it is.", func(_ context.Context, file string, w io.Writer) (string, error) {
		text, err := plan.Marshal()
		if err == nil {
			_, err = w.Write(text)
		}
		return "Wrote the plan. Next: " + s.command("migrate", "--plan", file, "--output", "DEST"), err
	})
}
