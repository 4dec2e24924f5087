package savepoint_test

import (
	"fmt"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/savepoint"
)

func TestReleasesIncludeTheOneThatWrote(t *testing.T) {
	narrowed := map[string]string{
		"1.14.6-zoo-hashmap-canonical":           "1.13-1.15",
		"1.15.4-churn-hashmap-checkpoint":        "1.15-1.15",
		"1.17.2-churn-hashmap-canonical-snappy":  "1.16-1.17",
		"1.18.1-zoo-hashmap-canonical":           "1.18-1.20",
		"1.20.1-churn-hashmap-checkpoint-merged": "1.20-1.20",
	}
	for _, c := range flinktest.Cases(t) {
		var wrote savepoint.Release
		if _, err := fmt.Sscanf(c.Flink, "%d.%d", &wrote.Major, &wrote.Minor); err != nil {
			t.Fatal(err)
		}
		sp, err := savepoint.Open(t.Context(), c.Snapshot(), nil)
		if err != nil {
			t.Fatal(err)
		}
		oldest, newest, err := sp.Releases(t.Context())
		got := fmt.Sprintf("%s-%s", oldest, newest)
		if want, known := narrowed[c.Name]; err != nil || wrote.Before(oldest) || newest.Before(wrote) || known && got != want {
			t.Errorf("%s: %s, %v", c.Name, got, err)
		}
	}
}
