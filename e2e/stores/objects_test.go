//go:build e2e

// Package stores_test runs the stores against real servers on loopback.
package stores_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/storage/cloud"
	"github.com/stateinspect/stateinspect/savepoint/storage/storagetest"
)

var flaky = servers.Faults{Throttle: 13, Drop: 17, Cut: 7}

// expectCause checks that an error names its cause, on one line and with no secret.
func expectCause(t *testing.T, err error, words ...string) {
	t.Helper()
	message := fmt.Sprint(err)
	t.Log(message)
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("the error lacks %q", word)
		}
	}
	if strings.Contains(message, servers.SecretKey) || strings.Contains(message, "\n") || errors.Is(err, fs.ErrNotExist) {
		t.Error("the error shows a secret, spans lines or passes for a missing file")
	}
}

func statError(t *testing.T, store storage.Store, location string) error {
	t.Helper()
	_, err := store.Stat(t.Context(), location)
	return err
}

func putError(t *testing.T, store storage.Store, location string, size int) error {
	t.Helper()
	return storage.Copy(t.Context(), storage.InMemory("noise", storagetest.Noise(size)), store, location)
}

// testObjectStore is what every cloud must pass. open connects to the given endpoint, as
// flag does for the command.
func testObjectStore(t *testing.T, endpoint, root, flag string, open func(endpoint string, attempts int) *cloud.Store) {
	t.Helper()
	proxy := servers.StartProxy(t, endpoint, flaky)
	store := open(proxy.Endpoint, 0)
	t.Run("contract through a flaky proxy", func(t *testing.T) {
		storagetest.Run(t, store, root+"/contract")
		if traffic := proxy.Reset(servers.Faults{}); traffic.Faults < 20 {
			t.Errorf("only %d faults struck", traffic.Faults)
		}
	})
	t.Run("paged listing", func(t *testing.T) { testLongListing(t, open(endpoint, 0), root+"/many", 1010) })
	t.Run("the server copies", func(t *testing.T) { testServerSideCopy(t, store, proxy, root+"/original", root+"/copy", 1<<20) })
	t.Run("verbs", func(t *testing.T) {
		proxy.Reset(servers.Faults{Throttle: 11, Drop: 13, Cut: 5})
		defer proxy.Reset(servers.Faults{})
		testVerbs(t, open(endpoint, 0), root, flag, proxy.Endpoint)
	})
	t.Run("migrate copies on the server", func(t *testing.T) { testUntouchedFilesStayOnTheServer(t, proxy, root, flag) })
	t.Run("causes", func(t *testing.T) {
		impatient, file := open(proxy.Endpoint, 2), root+"/file"
		expectCause(t, statError(t, impatient, strings.Replace(file, servers.Bucket, "absent", 1)), "no such bucket")
		for cause, faults := range map[string]servers.Faults{"throttling": {Throttle: 1}, "cannot reach": {Drop: 1}} {
			proxy.Reset(faults)
			expectCause(t, statError(t, impatient, file), file, cause)
			expectCause(t, putError(t, impatient, file, 10), file, cause)
			_, err := impatient.Read(t.Context(), file, 0, 10)
			expectCause(t, err, file, cause)
		}
	})
}

func testLongListing(t *testing.T, store storage.Store, dir string, files int) {
	t.Helper()
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range files {
		writers.Go(func() error { return putError(t, store, fmt.Sprint(dir, "/", i), 0) })
	}
	must.Succeed(t, writers.Wait())
	seen, listed := map[string]bool{}, 0
	for info, err := range store.List(t.Context(), dir, true) {
		must.Succeed(t, err)
		seen[info.Location] = true
		listed++
	}
	if len(seen) != files || listed != files {
		t.Errorf("listed %d files, %d of them distinct, of %d", listed, len(seen), files)
	}
}

func testServerSideCopy(t *testing.T, store storage.Store, proxy *servers.Proxy, source, target string, size int) {
	t.Helper()
	mux := storage.Mux{storage.Parse(source).Scheme: store, storage.Parse(target).Scheme: store}
	data := storagetest.Noise(size)
	proxy.Reset(servers.Faults{})
	storagetest.Put(t, mux, source, data)
	proxy.Reset(servers.Faults{})
	must.Succeed(t, storage.Copy(t.Context(), storage.Blob{Store: mux, Location: source, Size: int64(size)}, mux, target))
	if traffic := proxy.Reset(servers.Faults{}); traffic.Sent+traffic.Received > 10_000 {
		t.Errorf("the copy passed through us: %+v", traffic)
	}
	storagetest.Expect(t, mux, target, data)
}

func TestGCS(t *testing.T) {
	servers.Isolate(t)
	endpoint, root := servers.StartGCS(t), "gs://"+servers.Bucket
	testObjectStore(t, endpoint, root, "--gcs-endpoint", func(endpoint string, attempts int) *cloud.Store {
		return cloud.New(cloud.Options{GCSEndpoint: endpoint, Attempts: attempts})
	})
	t.Run("the emulator's variable", func(t *testing.T) {
		t.Setenv("STORAGE_EMULATOR_HOST", strings.TrimPrefix(endpoint, "http://"))
		storagetest.Expect(t, cloud.New(cloud.Options{}), root+"/copy", storagetest.Noise(1<<20))
	})
}
