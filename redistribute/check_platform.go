package redistribute

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stateinspect/stateinspect/internal/compat"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

type release = savepoint.Release

// releases are the bounds that a snapshot's formats set on the release that wrote it.
type releases struct{ oldest, newest release }

const versionWithUIDs = metadata.VersionOperatorNames

// backends is a set of state backends.
type backends uint8

const (
	heap backends = 1 << iota
	rocksDB
	forSt
	anyBackend = heap | rocksDB | forSt
)

var backendNames = map[string]backends{"hashmap": heap, "heap": heap, "rocksdb": rocksDB, "forst": forSt}

func (b backends) String() string {
	var names []string
	for i, name := range []string{"the heap backend", "RocksDB", "ForSt"} {
		if b&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// backendsOf returns the backends that write a layout, which are also those that restore it.
func backendsOf(layout savepoint.Layout) backends {
	switch layout {
	case savepoint.LayoutCanonical:
		return heap | rocksDB
	case savepoint.LayoutHeap:
		return heap
	case savepoint.LayoutRocksDB, savepoint.LayoutForSt:
		return rocksDB | forSt
	}
	return anyBackend
}

// target is what is known of where the new job runs.
type target struct {
	// release is the newest that the job may run on, or zero; oldest is the oldest.
	release, oldest release
	backends        backends
}

var releaseNumber = regexp.MustCompile(`^[vV]?([12])[._](\d{1,2})(\.\d+|\.x)?(-[\w.-]+)?$`)

func (c *Checker) targetOf(options CheckOptions) (target, error) {
	t := target{backends: anyBackend}
	if options.Flink != "" {
		parts := releaseNumber.FindStringSubmatch(options.Flink)
		if parts == nil {
			return t, fmt.Errorf("%q is not a Flink release such as 1.20 or 2.2.0", options.Flink)
		}
		major, _ := strconv.Atoi(parts[1]) // The pattern lets only short numbers through.
		minor, _ := strconv.Atoi(parts[2])
		t.release, t.oldest = release{Major: major, Minor: minor}, release{Major: major, Minor: minor}
	} else {
		t.oldest, t.release = c.newReleases.oldest, c.newReleases.newest
	}
	if options.Backend != "" {
		if t.backends = backendNames[strings.ToLower(options.Backend)]; t.backends == 0 {
			return t, fmt.Errorf("%q is not a state backend; those are hashmap, rocksdb and forst", options.Backend)
		}
		return t, nil
	}
	for _, op := range c.operators {
		if op.described != nil && op.described.layout == savepoint.LayoutForSt {
			t.backends = forSt
		} else if op.described != nil && t.backends&backendsOf(op.described.layout) != 0 {
			t.backends &= backendsOf(op.described.layout)
		}
	}
	return t, nil
}

// failsOn records a finding that holds only on some backends.
func (j *judgement) failsOn(failing backends, op *described, finding report.Finding) {
	switch possible := j.target.backends & backendsOf(op.layout); {
	case possible&failing == 0:
	case possible&^failing == 0:
		j.find(Fails, finding)
	default:
		finding.Remedy = "Say which backend the job uses: --backend. " + finding.Remedy
		j.find(Unknown, finding)
	}
}

// checkRelease judges what concerns the snapshot as a whole.
func (j *judgement) checkRelease() {
	if first := j.releases.oldest; j.target.release != (release{}) && j.target.release.Before(first) {
		j.find(Fails, report.Finding{
			Code:    "metadata-too-new",
			Problem: fmt.Sprintf("The snapshot has formats that Flink reads only from %s on.", first),
			Remedy:  "Restore on a release at least as new as the one that wrote it, or use a savepoint from before the upgrade.",
		})
	}
	for _, name := range j.sp.MasterStates {
		if j.newSavepoint == nil {
			j.notChecked("Whether the job still registers the checkpoint hook %s.", name)
		} else if !slices.Contains(j.newSavepoint.MasterStates, name) {
			j.find(Fails, report.Finding{
				Code: "master-state-orphaned", Problem: fmt.Sprintf("The new job has no checkpoint hook %s, whose state the snapshot holds.", name),
				Remedy: "Register the hook again, or give up its state with --allowNonRestoredState.",
			})
		}
	}
}

// checkPlatform judges whether the release and the backend can read an operator's state at all.
func (j *judgement) checkPlatform(op *described) {
	if op.wrongOffsets {
		j.find(Fails, remedy.WrongOffsets(j.sp, op.Operator))
	}
	if op.InFlightBytes > 0 {
		j.find(Maps, inFlight(op.Operator))
	}
	if op.Finished {
		j.find(Maps, report.Finding{
			Code: "operator-finished", Location: op.Location(""),
			Problem: "It had finished. Flink refuses if it now shares a chain with a running operator, or follows one.",
			Remedy:  "Keep the graph around it as it was, or have it run again: " + remedy.Migrate(j.sp, "--drop-operator", op.ID.String()),
		})
	}
	if readers := backendsOf(op.layout); readers&j.target.backends == 0 {
		advice := "Convert it: " + remedy.Migrate(j.sp, "--canonical")
		if j.target.backends == forSt {
			advice = "Restore it on RocksDB first, and move to ForSt with a native savepoint."
		}
		j.find(Fails, report.Finding{
			Code: "backend-cannot-restore", Location: op.Location(""), Remedy: advice,
			Problem: fmt.Sprintf("Its keyed state is in the %s format, which %s cannot restore.", op.layout, j.target.backends),
		})
	}
	if op.layout == savepoint.LayoutChangelog && j.options.Backend != "" {
		j.lower(Maps)
		j.notChecked("Whether %s wrote the changelog of %s. No other can restore its base.", j.target.backends, op.Label())
	}
	if j.sp.Version < versionWithUIDs && j.target.release.Major >= 2 {
		j.checkMajorUpgrade(op)
	}
}

func (j *judgement) checkMajorUpgrade(op *described) {
	for _, state := range op.states {
		uses := func(class string) bool {
			return slices.ContainsFunc([]savepoint.Part{savepoint.PartKey, savepoint.PartNamespace, savepoint.PartMapKey, savepoint.PartValue},
				func(part savepoint.Part) bool { return typeOf(state, part).Uses(class) })
		}
		if uses(compat.Kryo) {
			j.find(Fails, report.Finding{
				Code: "kryo-major-upgrade", Location: op.Location(state.Name),
				Problem: "It holds data written by Kryo 2, and Flink 2.x has Kryo 5. The job fails on restore, or when it first reads a value.",
				Remedy: "Move the state to a POJO or Avro type while still on 1.x, or give it up: " +
					remedy.Migrate(j.sp, "--drop-state", op.ID.String()+"/"+state.Name),
			})
		} else if uses("org.apache.flink.api.scala.") {
			j.find(Maps, report.Finding{
				Code: "scala-major-upgrade", Location: op.Location(state.Name),
				Problem: "It was written by Flink's Scala serializers, which the 2.x distribution no longer has.",
				Remedy:  "Put those classes on the job's class path, or move the state to a POJO or Avro type while still on 1.x.",
			})
		}
	}
}
