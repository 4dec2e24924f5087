//go:build e2e

package stores_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/storage/storagetest"
)

// demoCase keeps the keyed state of its operator "orders" in two files, and the rest in _metadata.
const demoCase = "2.3.0-demo-hashmap-canonical"

func expectRows(t *testing.T, c flinktest.Case, location string, flags ...string) {
	t.Helper()
	if diff := c.Diff(t, []byte(succeed(t, append([]string{"dump", location}, flags...)...))); diff != "" {
		t.Errorf("%s: %s", location, diff)
	}
}

// testVerbs runs the command in place on a store. flags say how to reach it.
func testVerbs(t *testing.T, store storage.Store, root string, flags ...string) {
	t.Helper()
	c, location := flinktest.Load(t, demoCase), root+"/savepoint"
	upload(t, c.Snapshot(), store, location)
	expectRows(t, c, location+"/", flags...)
	remotely := func(t *testing.T, args ...string) string {
		t.Helper()
		return succeed(t, slices.Concat(args, flags)...)
	}
	if got := run(t, append([]string{"info", root + "/nothing"}, flags...)...); got.status != 2 || !strings.Contains(got.stderr, "no such") {
		t.Errorf("info on a wrong path: %+v", got)
	}
	// The parts mostly wait for retries, so they run side by side.
	var parts sync.WaitGroup
	defer parts.Wait()
	part := func(name string, test func(*testing.T)) { parts.Go(func() { t.Run(name, test) }) }

	for _, verb := range [][]string{
		{"info"}, {"stats", "--as-of", "2030-01-01T00:00:00Z"}, {"rescale", "--parallelism", "3"}, {"verify"}, {"files", "--json"},
		{"lint"}, {"check", "--against", location},
	} {
		part(verb[0], func(t *testing.T) {
			want := strings.ReplaceAll(remotely(t, append(verb, c.Snapshot())...), c.Snapshot(), location)
			if got := remotely(t, append(verb, location)...); got != want {
				t.Errorf("-local +remote:\n%s", cmp.Diff(want, got))
			}
		})
	}
	part("migrate and diff", func(t *testing.T) {
		remotely(t, "migrate", location, "--output", root+"/edited", "--delete-where", `state == "cart"`)
		got := run(t, append([]string{"diff", location, root + "/edited", "--json"}, flags...)...)
		if carts := strings.Count(string(c.Rows(t)), `"state":"cart"`); got.status != 1 || !strings.Contains(got.stdout, fmt.Sprintf(`"removed": %d,`, carts)) {
			t.Errorf("diff should find %d rows removed: %+v", carts, got)
		}
	})
	part("migrate in shards", func(t *testing.T) {
		for _, step := range []string{"--shard=0/2 --phase=1", "--shard=1/2 --phase=1", "--shard=0/2 --phase=2", "--shard=1/2 --phase=2", "--finish=2"} {
			remotely(t, append([]string{"migrate", location, "--output", root + "/sharded", "--max-parallelism", "orders=256"}, strings.Fields(step)...)...)
		}
		rules := flinktest.Rules{Operators: c.CompleteOperators, Ignore: []string{"subtask", "key_group"}}
		if diff := flinktest.Diff(c.Rows(t), []byte(remotely(t, "dump", root+"/sharded")), rules); diff != "" {
			t.Error(diff)
		}
		if _, err := store.Stat(t.Context(), root+"/sharded/_shards"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("_shards is left: %v", err)
		}
	})
	part("dump to a directory", func(t *testing.T) {
		remotely(t, "dump", location, "--output", root+"/rows/")
		dir := download(t, store, root+"/rows")
		files, _ := filepath.Glob(dir + "/*.jsonl")
		var rows []byte
		for _, file := range append(files, dir+"/_SUCCESS") {
			content, err := os.ReadFile(file)
			must.Succeed(t, err)
			rows = append(rows, content...)
		}
		if diff := c.Diff(t, rows); diff != "" {
			t.Error(diff)
		}
	})
	part("orphans", func(t *testing.T) {
		job := root + "/checkpoints/0123456789abcdef0123456789abcdef"
		storagetest.Put(t, store, job+"/shared/stray", []byte("x"))
		time.Sleep(1100 * time.Millisecond) // An orphan is older than its job's last checkpoint, and some stores count in seconds.
		upload(t, flinktest.Load(t, "2.3.0-zoo-rocksdb-incremental").Snapshot(), store, job)
		if got := remotely(t, "files", root+"/checkpoints", "--orphans", "--older-than", "0s"); got != job+"/shared/stray\n" {
			t.Errorf("got %q", got)
		}
	})
}

// testUntouchedFilesStayOnTheServer needs the savepoint that testVerbs has uploaded.
func testUntouchedFilesStayOnTheServer(t *testing.T, proxy *servers.Proxy, root, flag string) {
	t.Helper()
	sp, err := savepoint.Open(t.Context(), flinktest.Load(t, demoCase).Snapshot(), nil)
	must.Succeed(t, err)
	smallest := slices.MinFunc(sp.Files(), func(a, b savepoint.File) int { return int(a.Bytes - b.Bytes) }).Bytes
	proxy.Reset(servers.Faults{})
	succeed(t, "migrate", root+"/savepoint", "--output", root+"/renamed", "--rename-uid", "orders=carts", flag, proxy.Endpoint)
	if traffic := proxy.Reset(servers.Faults{}); max(traffic.Sent, traffic.Received) >= sp.MetadataBytes+smallest {
		t.Errorf("a file of %d bytes passed through us: %+v", smallest, traffic)
	}
	succeed(t, "verify", root+"/renamed", "--operator", "carts", flag, proxy.Endpoint)
}

func TestEveryLayoutReadsTheSameFromS3(t *testing.T) {
	servers.StartS3(t)
	rows := func(location string) ([]string, int) {
		got := run(t, "dump", location)
		return slices.Sorted(strings.Lines(got.stdout)), got.status
	}
	for _, c := range flinktest.Cases(t) {
		location := storage.Join(s3Root, c.Name)
		upload(t, c.Snapshot(), openS3("", 0), location)
		want, wantStatus := rows(c.Snapshot())
		if got, status := rows(location); len(got) == 0 || !slices.Equal(got, want) || status != wantStatus {
			t.Errorf("%s: %d rows and exit status %d, but on the local disk %d and %d", c.Name, len(got), status, len(want), wantStatus)
		}
	}
}

// storedSizes returns the bytes that lie before the key groups of an operator, and the size of each group.
func storedSizes(t *testing.T, op *savepoint.Operator) (headers int64, groups map[int]int64) {
	t.Helper()
	groups = map[int]int64{}
	for _, h := range op.Handles {
		if h.Keyed() {
			sizes, _, err := h.KeyGroupBytes(t.Context())
			must.Succeed(t, err)
			headers += h.Bytes
			for i, size := range sizes {
				groups[h.KeyGroups.First+i] = size
				headers -= size
			}
		}
	}
	return headers, groups
}

func TestVerbsFetchOnlyWhatTheyNeed(t *testing.T) {
	c, location := flinktest.Load(t, demoCase), s3Root+"/savepoint"
	proxy := servers.StartProxy(t, servers.StartS3(t).Endpoint, servers.Faults{})
	upload(t, c.Snapshot(), openS3("", 0), location)
	sp, err := savepoint.Open(t.Context(), c.Snapshot(), nil)
	must.Succeed(t, err)
	orders, err := sp.Operator("orders")
	must.Succeed(t, err)
	headers, groups := storedSizes(t, orders)
	var row struct {
		Key      string `json:"key"`
		KeyGroup int    `json:"key_group"`
	}
	must.Succeed(t, json.Unmarshal([]byte(succeed(t, "dump", c.Snapshot(), "--operator", "orders", "--state", "cart", "--limit", "1")), &row))

	const opening = 4 // a HEAD and a GET of _metadata, and a GET for each file's header
	for _, limit := range []struct {
		args     []string
		requests int
		bytes    int64
	}{
		{[]string{"info"}, opening, sp.MetadataBytes + headers},
		{[]string{"rescale", "--parallelism", "5"}, opening, sp.MetadataBytes + headers},
		{[]string{"dump", "--key", row.Key}, opening + 1, sp.MetadataBytes + headers + groups[row.KeyGroup]},
	} {
		proxy.Reset(servers.Faults{})
		output := succeed(t, append(limit.args, location, "--s3-endpoint", proxy.Endpoint)...)
		traffic := proxy.Reset(servers.Faults{})
		t.Logf("%s: %d requests, %d of %d bytes", limit.args, len(traffic.Requests), traffic.Received, sp.Bytes())
		if output == "" || len(traffic.Requests) > limit.requests || traffic.Received > limit.bytes {
			t.Errorf("%s should take at most %d requests and %d bytes: %+v", limit.args, limit.requests, limit.bytes, traffic)
		}
	}
}

// uploadScattered stores a savepoint as Flink does under entropy injection: _metadata in dir,
// and each other file where place says, named by its full URI.
func uploadScattered(t *testing.T, c flinktest.Case, dir string, place func(name string) string) {
	t.Helper()
	data, err := os.ReadFile(c.MetadataFile())
	must.Succeed(t, err)
	var reader wire.Reader
	reader.Reset(data)
	snapshot, err := metadata.Parse(&reader)
	must.Succeed(t, err)
	store := openS3("", 0)
	for _, stream := range snapshot.Streams() {
		if stream.InFile() {
			content, err := os.ReadFile(filepath.Join(c.Snapshot(), stream.Path))
			must.Succeed(t, err)
			stream.Code, stream.Path = metadata.StreamAbsolute, place(stream.Path)
			storagetest.Put(t, store, stream.Path, content)
		}
	}
	var rewritten bytes.Buffer
	must.Succeed(t, snapshot.Write(&rewritten, nil))
	storagetest.Put(t, store, dir+"/_metadata", rewritten.Bytes())
}

func TestStoredPaths(t *testing.T) {
	c, server := flinktest.Load(t, demoCase), servers.StartS3(t)
	t.Run("entropy injection", func(t *testing.T) {
		uploadScattered(t, c, s3Root+"/checkpoints/job/chk-4", func(name string) string {
			return fmt.Sprintf("s3p://%s/%.4s/checkpoints/job/chk-4/%s", servers.Bucket, name, name)
		})
		expectRows(t, c, s3Root+"/checkpoints/job/chk-4")
		expectRows(t, c, s3Root+"/_entropy_/checkpoints/job")
	})
	t.Run("another bucket is read only when mapped", func(t *testing.T) {
		server.CreateBucket(t, "elsewhere")
		uploadScattered(t, c, s3Root+"/moved", func(name string) string { return "s3://elsewhere/" + name })
		proxy := servers.StartProxy(t, server.Endpoint, servers.Faults{})
		got := run(t, "dump", s3Root+"/moved", "--s3-endpoint", proxy.Endpoint)
		requests := strings.Join(proxy.Reset(servers.Faults{}).Requests, "\n")
		if got.status == 0 || !strings.Contains(got.stderr, "s3://elsewhere") || strings.Contains(requests, "/elsewhere") {
			t.Errorf("exit status %d, %s\nafter the requests\n%s", got.status, got.stderr, requests)
		}
		expectRows(t, c, s3Root+"/moved", "--map-path", "s3://elsewhere=s3://elsewhere")
	})
}
