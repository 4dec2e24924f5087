package inspect_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/fixtures"
	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func ExampleLint() {
	ctx := context.Background()
	sp, err := savepoint.Open(ctx, ".", &savepoint.Options{Store: storage.FS(fixtures.Demo)})
	if err != nil {
		log.Fatal(err)
	}
	limits := inspect.DefaultThresholds()
	limits.KeyBytes = 8 << 10
	result, err := inspect.Lint(ctx, sp, limits)
	if err != nil {
		log.Fatal(err)
	}
	first := result.Findings[0]
	fmt.Println(first.Code, first.State, first.Key)
	// Output: giant-key history "guest"
}

func lint(t *testing.T, sp *savepoint.Savepoint, adjust ...func(*inspect.Thresholds)) []report.Finding {
	t.Helper()
	limits := inspect.DefaultThresholds()
	for _, change := range adjust {
		change(&limits)
	}
	findings := must.Get(inspect.Lint(t.Context(), sp, limits))(t).Findings
	return slices.DeleteFunc(findings, func(f report.Finding) bool { return f.Severity == report.Note })
}

func TestLintWarnsOfNothingForBeingSmall(t *testing.T) {
	for _, c := range flinktest.Cases(t) {
		for _, finding := range lint(t, open(t, c.Snapshot(), nil)) {
			hadUID := slices.ContainsFunc(c.Operators, func(op flinktest.Operator) bool { return op.ID == finding.Operator && op.UID != "" })
			switch {
			case finding.Code == "no-uid" && !hadUID:
			case finding.Code == "compressed-offsets" && c.Flink == "1.18.1" && c.Compress:
			case (finding.Code == "kryo" || finding.Code == "rows-unreachable") && !slices.Contains([]string{"demo", "churn", "windows"}, c.Job):
			default:
				t.Errorf("%s: %s", c.Name, finding)
			}
		}
	}
}

func TestEachThresholdHasItsWarning(t *testing.T) {
	const heap, full = "2.3.0-avro-hashmap-checkpoint", "1.20.1-churn-rocksdb-checkpoint-heap-timers"
	for _, c := range []struct {
		name, code, says string
		adjust           func(*inspect.Thresholds)
	}{
		{demoCase, "union-blow-up", "shipping/depots", func(l *inspect.Thresholds) { l.UnionBytes = 16 }},
		{demoCase, "operator-state-large", "fraud-rules/limits", func(l *inspect.Thresholds) { l.OperatorStateBytes = 5 }},
		{demoCase, "operator-state-large", "shipping/parcels", func(l *inspect.Thresholds) { l.OperatorStateBytes = 5 }},
		{zooCase, "no-ttl", "--add-ttl " + savepoint.IDOf("kryo").String() + "/basket", func(l *inspect.Thresholds) { l.NoTTLBytes = 1 }},
		{demoCase, "max-parallelism-headroom", "--max-parallelism " + savepoint.IDOf("orders").String() + "=1024", func(l *inspect.Thresholds) { l.Headroom = 65 }},
		{demoCase, "key-group-skew", "orders/history, key group", func(l *inspect.Thresholds) { l.SkewBytes = 8 << 10 }},
		{demoCase, "timer-pile-up", "orders/_timer_state", func(l *inspect.Thresholds) { l.Timers = 100 }},
		{demoCase, "timer-pile-up", "of them under", func(l *inspect.Thresholds) { l.TimersPerKey = 1 }},
		{demoCase, "metadata-large", "KiB", func(l *inspect.Thresholds) { l.MetadataBytes = 1000 }},
		{"1.20.1-zoo-rocksdb-canonical-snappy", "max-parallelism-uneven", "some subtasks have 86", func(l *inspect.Thresholds) { l.Imbalance = 1 }},
		{heap, "heap-state-large", "--canonical", func(l *inspect.Thresholds) { l.HeapBytes = 1 }},
		{demoCase, "heap-state-large", "", func(l *inspect.Thresholds) { l.HeapBytes = 1 }},
		{full, "not-incremental", "incremental: true", func(l *inspect.Thresholds) { l.FullCheckpointBytes = 1 }},
		{rocksCase, "not-incremental", "", func(l *inspect.Thresholds) { l.FullCheckpointBytes = 1 }},
		{"1.20.1-churn-rocksdb-native-lz4", "not-incremental", "", func(l *inspect.Thresholds) { l.FullCheckpointBytes = 1 }},
		{"1.20.1-scala-hashmap-canonical", "kryo", "value<Failure>.failure (java.lang.Throwable)", func(*inspect.Thresholds) {}},
		{zooCase, "no-uid", "--rename-uid", func(*inspect.Thresholds) {}},
		{"1.18.1-zoo-hashmap-checkpoint-snappy", "compressed-offsets", "stateinspect migrate", func(*inspect.Thresholds) {}},
	} {
		found := withCode(lint(t, openCase(t, c.name), c.adjust), c.code)
		if !strings.Contains(fmt.Sprint(found), c.says) || c.says == "" && len(found) > 0 {
			t.Errorf("%s should give %s with %q: %v", c.name, c.code, c.says, found)
		}
	}
}

func TestNoTTLPassesOverTTLAndWindows(t *testing.T) {
	limits := inspect.DefaultThresholds()
	limits.NoTTLBytes = 1
	var got []string
	for _, f := range withCode(must.Get(inspect.Lint(t.Context(), openCase(t, demoCase), limits))(t).Findings, "no-ttl") {
		got = append(got, f.State+" "+string(f.Severity))
	}
	if !slices.Equal(got, []string{"history note", "cart note"}) { // Only notes, since every key has a timer.
		t.Error(got)
	}
}

func TestLintFindsBroadcastCopiesThatDiffer(t *testing.T) {
	sp := editedCase(t, demoCase, func(s *metadata.Snapshot) {
		data := storedOperator(s, "fraud-rules").Subtasks[1].ManagedOperator.Stream.Data
		data[bytes.LastIndex(data, []byte("\x03BR"))+1] = 'A'
	})
	if found := lint(t, sp); len(found) != 1 || found[0].Code != "broadcast-differs" || found[0].State != "limits" {
		t.Error(found)
	}
}
