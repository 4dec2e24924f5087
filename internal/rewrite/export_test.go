package rewrite

import "testing"

// UseSmallStages makes a small snapshot take the many stages of a huge one.
func UseSmallStages(t *testing.T) {
	old := stageBytes
	stageBytes = 2 << 10
	t.Cleanup(func() { stageBytes = old })
}

// UseSmallImportShares makes a small file take the many units of a huge one.
func UseSmallImportShares(t *testing.T) {
	old := importShare
	importShare = 1 << 10
	t.Cleanup(func() { importShare = old })
}
