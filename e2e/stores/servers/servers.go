//go:build e2e

// Package servers runs real object stores, HDFS and Spark on loopback, for the length of a test.
// e2e/install-servers installs them.
package servers

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/must"
)

const startTimeout = 90 * time.Second

// Isolate hides the user's own cloud accounts from this process and its children, and
// stops the SDKs from asking a metadata service for one.
func Isolate(tb testing.TB) {
	tb.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"AWS_", "OSS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_", "HADOOP_"} {
			if strings.HasPrefix(name, prefix) {
				tb.Setenv(name, "")
			}
		}
	}
	empty := tb.TempDir()
	tb.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	tb.Setenv("AWS_CONFIG_FILE", filepath.Join(empty, "none"))
	tb.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(empty, "none"))
	tb.Setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
	tb.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(empty, "none"))
	tb.Setenv("GCE_METADATA_HOST", fmt.Sprint("127.0.0.1:", freePorts(tb, 1)[0]))
	tb.Setenv("HADOOP_CONF_DIR", empty)
	write(tb, filepath.Join(empty, "core-site.xml"), "<configuration/>")
}

func write(tb testing.TB, name, text string) {
	tb.Helper()
	must.Succeed(tb, os.WriteFile(name, []byte(text), 0o600))
}

func installed(tb testing.TB, server string) string {
	tb.Helper()
	home, _ := os.UserHomeDir()
	dir := filepath.Join(cmp.Or(os.Getenv("STATEINSPECT_SERVERS"), filepath.Join(home, ".cache/stateinspect/servers")), server)
	if _, err := os.Stat(filepath.Join(dir, ".recipe")); err != nil {
		tb.Fatalf("run e2e/install-servers first: %v", err)
	}
	return dir
}

func freePorts(tb testing.TB, count int) []string {
	tb.Helper()
	ports := make([]string, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must.Succeed(tb, err)
		defer listener.Close()
		_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports
}

// start runs a server until the test ends, and returns once ready accepts its output so far.
func start(tb testing.TB, ready func(log string) error, program string, args ...string) *os.Process {
	tb.Helper()
	dir := tb.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	must.Succeed(tb, err)
	command := exec.Command(program, args...)
	command.Dir, command.Stdout, command.Stderr = dir, log, log
	dieWithParent(command)
	_, err = command.StdinPipe()
	must.Succeed(tb, err)
	must.Succeed(tb, command.Start())
	exited := make(chan struct{})
	go func() {
		_ = command.Wait()
		_ = log.Close()
		close(exited)
	}()
	tb.Cleanup(func() {
		_ = command.Process.Kill()
		<-exited
	})
	for deadline := time.After(startTimeout); ; {
		output, _ := os.ReadFile(log.Name())
		if err = ready(string(output)); err == nil {
			return command.Process
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-exited:
			output, _ = os.ReadFile(log.Name())
		case <-deadline:
		}
		tb.Fatalf("%s did not start: %v\n%s", program, err, output)
	}
}

func logged(text string) func(string) error {
	return func(log string) error {
		if !strings.Contains(log, text) {
			return fmt.Errorf("it never said %q", text)
		}
		return nil
	}
}

// StartGCS runs fake-gcs-server with [Bucket], and returns its endpoint.
func StartGCS(tb testing.TB) string {
	tb.Helper()
	port := freePorts(tb, 1)[0]
	endpoint := "http://127.0.0.1:" + port
	createBucket := func(string) error {
		reply, err := http.Post(endpoint+"/storage/v1/b", "application/json", strings.NewReader(`{"name":"`+Bucket+`"}`))
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if body, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", reply.Status, body)
		}
		return nil
	}
	start(tb, createBucket, filepath.Join(installed(tb, "gcs"), "fake-gcs-server"),
		"-scheme=http", "-host=127.0.0.1", "-port="+port, "-backend=memory", "-log-level=error")
	return endpoint
}

// StartHDFS runs Hadoop's mini cluster, and returns the URI of its root.
func StartHDFS(tb testing.TB) string {
	tb.Helper()
	dir, port := installed(tb, "hdfs"), freePorts(tb, 1)[0]
	start(tb, logged("HDFS is ready"), "java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Djava.io.tmpdir="+tb.TempDir(), "-cp", dir+":"+dir+"/lib/*", "MiniCluster", tb.TempDir(), port)
	return "hdfs://127.0.0.1:" + port
}
