//go:build e2e

package stores_test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

func TestShardedMigrateOnSparkSurvivesALostWorker(t *testing.T) {
	c, source, output := flinktest.Load(t, demoCase), s3Root+"/savepoint", s3Root+"/sharded"
	proxy := servers.StartProxy(t, servers.StartS3(t).Endpoint, servers.Faults{})
	upload(t, c.Snapshot(), openS3("", 0), source)
	edits := []string{"--max-parallelism", "1000", "--parallelism", "3"}
	succeed(t, slices.Concat([]string{"migrate", source, "--output", s3Root + "/whole"}, edits)...)

	t.Run("Spark", func(t *testing.T) {
		runOnSpark(t, proxy, slices.Concat([]string{"migrate", source, "--output", output, "--s3-endpoint", proxy.Endpoint}, edits))
	})
	if t.Failed() {
		return
	}
	if diff := flinktest.Diff([]byte(succeed(t, "dump", s3Root+"/whole")), []byte(succeed(t, "dump", output)), flinktest.Rules{}); diff != "" {
		t.Errorf("the rows differ from one process's: %s", diff)
	}
	local := download(t, openS3("", 0), output)
	if left, _ := filepath.Glob(local + "/_shards/*"); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
	restored := flinktest.Restore(t, c.Job, local, flinktest.Options{Flink: flinktest.Flink2, Backend: "rocksdb", Parallelism: 3, MaxParallelism: 1000})
	// Flink checks each key's place itself. Broadcast state has a copy for each subtask, and so one more than before.
	rules := flinktest.Rules{
		Operators: c.CompleteOperators, Ignore: []string{"subtask", "key_group"}, Restored: true,
		Keep: func(p flinktest.Place) bool { return p.Kind != "broadcast" && p.Kind != "operator-union" },
	}
	if diff := flinktest.Diff(c.Rows(t), restored, rules); diff != "" || len(restored) == 0 {
		t.Errorf("Flink holds other rows than before: %s", diff)
	}
}

// runOnSpark kills a worker while both are in a piece of phase 2 that has written its files, and not yet its receipt.
func runOnSpark(t *testing.T, proxy *servers.Proxy, args []string) {
	t.Helper()
	cluster := servers.StartSpark(t)
	var receipts atomic.Int64
	lost := make(chan struct{})
	var once atomic.Bool
	proxy.Reset(servers.Faults{Hold: func(r *http.Request) {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, ".phase-2.") {
			return
		}
		body, _ := io.ReadAll(r.Body) // Only then does the server notice a client's death.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if receipts.Add(1) == int64(len(cluster.Workers)) {
			_ = cluster.Workers[0].Kill()
		}
		select {
		case <-r.Context().Done():
			if once.CompareAndSwap(false, true) {
				close(lost)
			}
			panic(http.ErrAbortHandler)
		case <-lost:
		case <-time.After(45 * time.Second): // Before the piece itself gives up on the connection.
		}
	}})
	const shards = 4
	driver := cluster.Submit(t, filepath.Join(flinktest.Root(t), "deploy/spark/shards.py"),
		slices.Concat([]string{"--shards", strconv.Itoa(shards), "--program", command(t).Path}, args)...)
	// A file, since a pipe would wait for whatever inherits it.
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must.Succeed(t, err)
	defer log.Close()
	driver.Stdout, driver.Stderr = log, log
	err = driver.Run()
	said, _ := os.ReadFile(log.Name())
	if err != nil || !once.Load() || receipts.Load() != shards+1 || !bytes.Contains(said, []byte("Lost executor")) || !bytes.Contains(said, []byte("128 to 1000")) {
		t.Errorf("%v, after %d receipts of phase 2:\n%s", err, receipts.Load(), said)
	}
}
