package savepoint_test

import (
	"fmt"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/savepoint"
)

func TestRowsOfARunShareTheirKey(t *testing.T) {
	repeats := 0
	for _, c := range flinktest.Cases(t) {
		sp, err := savepoint.Open(t.Context(), c.MetadataFile(), nil)
		if err != nil {
			t.Fatal(err)
		}
		keys := map[savepoint.Run]string{{}: "no row's"}
		for row, err := range sp.Rows(t.Context(), savepoint.Query{}) {
			if err != nil {
				continue // Some snapshots have rows that cannot be reached.
			}
			key := fmt.Sprintf("%x/%x", row.Bytes(savepoint.PartKey), row.Bytes(savepoint.PartNamespace))
			if first, seen := keys[row.Run()]; seen && first != key {
				t.Fatalf("%s, %s: one run has the keys %s and %s", c.Name, row.State.Label(), first, key)
			} else if seen {
				repeats++
			}
			keys[row.Run()] = key
		}
	}
	if repeats == 0 {
		t.Error("no run has two rows")
	}
}
