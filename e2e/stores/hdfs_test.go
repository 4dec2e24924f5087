//go:build e2e

package stores_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage/hdfs"
	"github.com/stateinspect/stateinspect/savepoint/storage/storagetest"
)

// frailConn closes once it has received so many bytes.
type frailConn struct {
	net.Conn
	left  int
	drops *atomic.Int64
}

func (c *frailConn) Read(p []byte) (int, error) {
	if c.left <= 0 {
		c.drops.Add(1)
		_ = c.Close()
	}
	n, err := c.Conn.Read(p)
	c.left -= n
	return n, err
}

func TestHDFS(t *testing.T) {
	servers.Isolate(t)
	root := servers.StartHDFS(t)
	namenode := strings.TrimPrefix(root, "hdfs://")

	// The namenode hands out the datanode's address, so no proxy can stand in between.
	var drops, dials atomic.Int64
	store := hdfs.New(hdfs.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		left := 3 << 20
		if dials.Add(1) == 1 {
			left = 0 // The namenode's first connection.
		}
		return &frailConn{Conn: conn, left: left, drops: &drops}, err
	}})
	t.Run("contract over connections that drop", func(t *testing.T) {
		storagetest.Run(t, store, root+"/contract")
		if drops.Load() < 5 {
			t.Errorf("only %d connections dropped", drops.Load())
		}
	})
	t.Run("paged listing", func(t *testing.T) { testLongListing(t, store, root+"/many", 60) })
	t.Run("verbs", func(t *testing.T) { testVerbs(t, store, root) })

	storagetest.Put(t, store, root+"/file", []byte("x"))
	t.Run("a name service, and the default file system", func(t *testing.T) {
		dir, conf := t.TempDir(), ""
		for name, value := range map[string]string{
			"fs.defaultFS": "hdfs://prod", "dfs.nameservices": "prod", "dfs.ha.namenodes.prod": "a", "dfs.namenode.rpc-address.prod.a": namenode,
		} {
			conf += fmt.Sprintf("<property><name>%s</name><value>\r\n %s\r\n</value></property>", name, value)
		}
		must.Succeed(t, os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte("\uFEFF<configuration>"+conf+"</configuration>"), 0o600))
		t.Setenv("HADOOP_CONF_DIR", dir)
		for _, location := range []string{"hdfs://prod/file", "hdfs:///file", "hdfs:/file"} {
			storagetest.Expect(t, hdfs.New(hdfs.Options{}), location, []byte("x"))
		}
	})
	t.Run("erasure coding is refused", func(t *testing.T) {
		_, err := store.Read(t.Context(), root+"/striped/empty", 0, 1)
		expectCause(t, err, "erasure-coded")
		expectCause(t, putError(t, store, root+"/striped/new", 1), "erasure-coded")
	})
	t.Run("causes", func(t *testing.T) {
		t.Setenv("HADOOP_USER_NAME", "stranger")
		expectCause(t, putError(t, hdfs.New(hdfs.Options{}), root+"/denied", 1), root+"/denied", "access denied")
		expectCause(t, statError(t, hdfs.New(hdfs.Options{}), "hdfs:///file"), "names no namenode")
		cutOff := hdfs.New(hdfs.Options{Attempts: 2, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }})
		expectCause(t, statError(t, cutOff, root+"/file"), "cannot reach")
	})
}
