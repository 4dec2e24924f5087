//go:build e2e

package stores_test

import (
	"testing"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/manual"
	"github.com/stateinspect/stateinspect/savepoint/storage/cloud"
)

func TestDocumentedCommandsRunOnStores(t *testing.T) {
	servers.StartS3(t).CreateBucket(t, "flink")
	t.Setenv("STORAGE_EMULATOR_HOST", servers.StartGCS(t))
	store := cloud.New(cloud.Options{})
	for location, prop := range map[string]string{
		"s3://flink/savepoints/savepoint-1a2b": "shop",
		"s3://flink/checkpoints/7f3c":          "checkpoints/7f3c",
		"gs://snapshots/savepoint-1a2b":        "shop",
	} {
		upload(t, manual.Prop(t, prop), store, location)
	}
	for _, page := range manual.Pages(t) {
		stage := manual.NewStage(t, page, command(t).Path)
		for _, example := range page.Examples(manual.Stores) {
			if err := stage.Run(t, example); err != nil {
				t.Errorf("%s: %v", page.Path, err)
			}
		}
	}
}
