//go:build e2e

package stores_test

import (
	"os"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/must"
)

// BenchmarkLatency scans a snapshot on S3, with and without 30 ms added to each request.
// STATEINSPECT_SNAPSHOT names the local directory to upload.
func BenchmarkLatency(b *testing.B) {
	snapshot, location := os.Getenv("STATEINSPECT_SNAPSHOT"), s3Root+"/snapshot"
	if snapshot == "" {
		b.Skip("set STATEINSPECT_SNAPSHOT to a large snapshot, such as one that fixtures/bench wrote")
	}
	proxy := servers.StartProxy(b, servers.StartS3(b).Endpoint, servers.Faults{})
	upload(b, snapshot, openS3("", 0), location)
	for _, verb := range []string{"stats", "dump"} {
		b.Run(verb, func(b *testing.B) {
			scan := func(delay time.Duration) (time.Duration, servers.Traffic) {
				process := command(b, verb, location, "--s3-endpoint", proxy.Endpoint)
				proxy.Reset(servers.Faults{Delay: delay})
				began := time.Now()
				must.Succeed(b, process.Run())
				return time.Since(began), proxy.Reset(servers.Faults{})
			}
			prompt, delayed := time.Hour, time.Hour
			var traffic servers.Traffic
			for b.Loop() {
				took, _ := scan(0)
				prompt = min(prompt, took)
				took, traffic = scan(30 * time.Millisecond)
				delayed = min(delayed, took)
			}
			megabytes := float64(traffic.Received) / 1e6
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(megabytes/prompt.Seconds(), "MB/s")
			b.ReportMetric(megabytes/delayed.Seconds(), "delayed-MB/s")
			b.ReportMetric(100*prompt.Seconds()/delayed.Seconds(), "%kept")
			b.ReportMetric(megabytes/float64(len(traffic.Requests)), "MB/request")
		})
	}
}
