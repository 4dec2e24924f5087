package redistribute

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/compat"
	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func typeOf(state *savepoint.State, part savepoint.Part) compat.Type {
	switch part {
	case savepoint.PartKey:
		return compat.Type{Shape: state.Key}
	case savepoint.PartNamespace:
		return compat.Type{Shape: cmp.Or(state.Namespace, voidNamespace), Snapshot: state.Snapshot(layout.RoleNamespace)}
	case savepoint.PartMapKey:
		return compat.Type{Shape: state.MapKey}
	}
	return compat.Type{Shape: state.Value, Snapshot: state.Snapshot(layout.RoleValue)}
}

var voidNamespace = value.RecordOf("no window")

func (j *judgement) checkStates(stored, declared *described) {
	switch {
	case stored.key == nil || declared.key == nil:
	case stored.keyInferred || declared.keyInferred:
		j.lower(Maps)
		j.notChecked("The key type of %s, which a changelog does not store.", stored.Label())
	default:
		j.checkUnmigratable(stored, "", "key-type-changed", "key", compat.Compare(compat.Type{Shape: stored.key}, compat.Type{Shape: declared.key}))
	}
	for _, state := range stored.states {
		switch counterpart := declared.counterpart(state); {
		case state.Kind == savepoint.KindRaw:
			j.lower(Maps)
			j.notChecked("The raw state of %s, which only the operator can read.", stored.Label())
		case counterpart == nil:
			j.reportUndeclared(stored, declared, state)
		case counterpart.Kind != state.Kind:
			effect := "the task fails"
			if state.Kind == savepoint.KindBroadcast || counterpart.Kind == savepoint.KindBroadcast {
				effect = "it starts empty, and with two states of one name the job's next snapshot does not restore"
			}
			j.find(Fails, report.Finding{
				Code: "state-kind-changed", Location: stored.Location(state.Name),
				Problem: fmt.Sprintf("It is stored as %s state and declared as %s state, so %s.", state.Kind, counterpart.Kind, effect),
				Remedy:  "Declare it as before, or start it afresh: " + j.dropState(stored, state.Name),
			})
		case state.Kind != savepoint.KindCoordinator:
			j.checkState(stored, state, counterpart)
		}
	}
}

func (j *judgement) dropState(op *described, name string) string {
	return remedy.Migrate(j.sp, "--drop-state", op.ID.String()+"/"+name)
}

func (j *judgement) reportUndeclared(stored, declared *described, state *savepoint.State) {
	if stored.empty[state] {
		if state.Kind != savepoint.KindTimer {
			j.lower(Maps)
			j.notChecked("Whether the job still has the classes of %s, an empty state that it no longer declares.", state.Label())
		}
		return
	}
	finding := report.Finding{
		Code: "state-not-declared", Location: stored.Location(state.Name),
		Problem: "The new job does not declare it, so its data never reaches the job.",
		Remedy: "If the job declares it only on its first record, check against a savepoint taken after some records. To give it up: " +
			j.dropState(stored, state.Name),
	}
	renamed := slices.IndexFunc(declared.states, func(other *savepoint.State) bool {
		return other.Kind == state.Kind && stored.counterpart(other) == nil && other.Value != nil && state.Value != nil &&
			compat.Worst(compat.Compare(typeOf(state, savepoint.PartValue), typeOf(other, savepoint.PartValue))) < compat.Refused
	})
	switch {
	case state.Kind == savepoint.KindCoordinator:
		finding.Problem = "The operator has no coordinator in the new job, so this state, such as a source's list of splits, never reaches it."
		finding.Remedy = "Check that the uid is on the right operator."
	case state.Kind == savepoint.KindTimer:
		finding.Problem = "The operator no longer has this timer service, so the timers in it never fire."
		finding.Remedy = "Keep the same kind of function, or give them up: " + j.dropState(stored, state.Name)
	case renamed >= 0:
		name := declared.states[renamed].Name
		finding.Problem += fmt.Sprintf(" It is probably now %q, which starts empty.", name)
		finding.Remedy = "Rename it in the snapshot too: " + remedy.Migrate(j.sp, "--rename-state", stored.ID.String()+"/"+state.Name+"="+name)
	}
	j.find(LosesState, finding)
}

func (j *judgement) checkState(op *described, stored, declared *savepoint.State) {
	compare := func(part savepoint.Part) []compat.Difference {
		before, after := typeOf(stored, part), typeOf(declared, part)
		if before.Shape == nil || after.Shape == nil {
			return nil
		}
		return compat.Compare(before, after)
	}
	j.checkUnmigratable(op, stored.Name, "namespace-type-changed", "namespace", compare(savepoint.PartNamespace))
	mapKey := compare(savepoint.PartMapKey)
	j.checkMigratable(op, stored.Name, "map_key", mapKey)
	values := compare(savepoint.PartValue)
	j.checkMigratable(op, stored.Name, "value", values)
	if max(compat.Worst(mapKey), compat.Worst(values)) < compat.Refused {
		j.checkMigration(op, stored, declared, mapKey, values)
	}
	if stored.TTL != declared.TTL {
		j.checkTTLSwitch(op, stored)
	}
	if stored.Async != declared.Async {
		j.find(Maps, report.Finding{
			Code: "type-not-judged", Location: op.Location(stored.Name), Remedy: "Try the restore on a copy.",
			Problem: "It moved between the synchronous and the asynchronous state API, which not every backend can follow.",
		})
	}
}

// checkMigration judges whether the backend can rewrite a state whose new types are compatible.
func (j *judgement) checkMigration(op *described, stored, declared *savepoint.State, mapKey, values []compat.Difference) {
	has := func(differences []compat.Difference, effects ...compat.Effect) bool {
		return slices.ContainsFunc(differences, func(d compat.Difference) bool { return slices.Contains(effects, d.Effect) })
	}
	valuesMigrate, keysMigrate := has(values, compat.Migrated, compat.Dropped), has(mapKey, compat.Migrated, compat.Dropped)
	keysChange := stored.Kind == savepoint.KindMap && (keysMigrate || has(mapKey, compat.Reconfigured))
	switch {
	case stored.Async && declared.Async && (valuesMigrate || keysChange):
		j.find(Fails, report.Finding{
			Code: "async-state-migration", Location: op.Location(stored.Name),
			Problem: "Its type changed, and ForSt migrates no state of the asynchronous API.",
			Remedy:  "Keep the type, or start the state afresh: " + j.dropState(op, stored.Name),
		})
	case keysChange && (keysMigrate || valuesMigrate || stored.TTL != declared.TTL):
		j.failsOn(rocksDB|forSt, op, report.Finding{
			Code: "map-key-migration", Location: op.Location(stored.Name),
			Problem: "It has to be migrated, and the type of its map keys changed. The heap backend can do that, but RocksDB and ForSt refuse.",
			Remedy:  "Keep the key's type, or restore a canonical savepoint on the heap backend once.",
		})
	}
}

// describeDifferences lists those of at least an effect, as in "value.cart.units: Integer became Long".
func describeDifferences(part string, differences []compat.Difference, atLeast compat.Effect) string {
	const most = 5
	var texts []string
	for _, d := range differences {
		if d.Effect >= atLeast {
			texts = append(texts, part+d.Path+": "+d.Reason)
		}
	}
	if len(texts) > most {
		texts = append(texts[:most], fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(texts, "; ")
}

// checkUnmigratable judges a key or a namespace, whose bytes Flink never rewrites.
func (j *judgement) checkUnmigratable(op *described, state, code, part string, differences []compat.Difference) {
	if compat.Worst(differences) < compat.Migrated {
		j.checkMigratable(op, state, part, differences)
		return
	}
	j.find(Fails, report.Finding{
		Code: code, Location: op.Location(state),
		Problem: fmt.Sprintf("Flink never migrates a %s, so the task fails. %s.", part, describeDifferences(part, differences, compat.Migrated)),
		Remedy:  fmt.Sprintf("Keep the %s's type, or start the operator afresh: %s", part, remedy.Migrate(j.sp, "--drop-operator", op.ID.String())),
	})
}

func (j *judgement) checkMigratable(op *described, state, part string, differences []compat.Difference) {
	with := func(effect compat.Effect) string {
		return describeDifferences(part, slices.DeleteFunc(slices.Clone(differences), func(d compat.Difference) bool { return d.Effect != effect }), effect)
	}
	find := func(atBest Verdict, code, problem, advice string) {
		j.find(atBest, report.Finding{Code: code, Location: op.Location(state), Problem: problem + ".", Remedy: advice})
	}
	switch worst := compat.Worst(differences); worst {
	case compat.Refused:
		find(Fails, "state-type-incompatible", "Flink cannot read it as the new type, so the task fails. "+with(worst), j.typeRemedy(op, state, differences))
		return
	case compat.Dropped:
		find(LosesState, "field-dropped", "Flink restores it, but silently drops data. "+with(worst),
			"Keep the field under its old name. If the loss is meant, remove the field from the snapshot with a migrate plan.")
	case compat.Migrated:
		find(Restores, "state-migrates", "Flink migrates it on restore. "+with(worst), "Allow time for that: RocksDB rewrites the whole state before the task starts.")
	}
	if unjudged := with(compat.Unjudged); unjudged != "" {
		find(Maps, "type-not-judged", "Its type changed in a way that the snapshots cannot judge. "+unjudged, "Try the restore on a copy.")
	}
	if unseen := with(compat.Unseen); unseen != "" {
		j.lower(Maps)
		j.notChecked("%s, %s.", op.Location(state), unseen)
	}
}

func (j *judgement) typeRemedy(op *described, state string, differences []compat.Difference) string {
	for _, d := range differences {
		if d.OldClass != "" {
			return "If the class was only renamed or moved: " + remedy.Migrate(j.sp, "--rename-class", d.OldClass+"="+d.NewClass)
		}
	}
	return "Keep the old type, change the stored one with a migrate plan, or start the state afresh: " + j.dropState(op, state)
}
