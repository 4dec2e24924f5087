//go:build e2e

package stores_test

import (
	"context"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/storage/cloud"
	"github.com/stateinspect/stateinspect/savepoint/storage/storagetest"
)

const s3Root = "s3://" + servers.Bucket

func openS3(endpoint string, attempts int) *cloud.Store {
	return cloud.New(cloud.Options{S3Endpoint: endpoint, Attempts: attempts})
}

func TestS3(t *testing.T) {
	server := servers.StartS3(t)
	testObjectStore(t, server.Endpoint, s3Root, "--s3-endpoint", openS3)
	t.Run("schemes", func(t *testing.T) {
		t.Setenv("AWS_REGION", "")
		t.Setenv("OSS_ENDPOINT", server.Endpoint)
		t.Setenv("OSS_ACCESS_KEY_ID", servers.AccessKey)
		t.Setenv("OSS_ACCESS_KEY_SECRET", servers.SecretKey)
		store := cloud.New(cloud.Options{})
		storagetest.Put(t, store, s3Root+"/schemes", []byte("x"))
		for _, scheme := range []string{"s3a", "s3p", "S3", "oss"} {
			storagetest.Expect(t, store, scheme+"://"+servers.Bucket+"/schemes", []byte("x"))
		}
	})
	t.Run("a long copy to another bucket", func(t *testing.T) {
		server.CreateBucket(t, "archive")
		proxy := servers.StartProxy(t, server.Endpoint, servers.Faults{})
		testServerSideCopy(t, openS3(proxy.Endpoint, 0), proxy, s3Root+"/long", "s3a://archive/long", 65<<20)
	})
	t.Run("denied", testS3Denied)
	t.Run("failed uploads leave no parts", func(t *testing.T) { testS3Abort(t, server) })
	t.Run("directory markers", func(t *testing.T) {
		for _, key := range []string{"marked/", "marked/chk-1/", "marked/shared_$folder$", "marked/chk-1/_metadata"} {
			_, err := server.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String(servers.Bucket), Key: &key, Body: strings.NewReader("")})
			must.Succeed(t, err)
		}
		expectOnlyFile(t, openS3("", 0), s3Root+"/marked", "chk-1/_metadata")
	})
}

func expectOnlyFile(t *testing.T, store storage.Store, dir, name string) {
	t.Helper()
	for recursive, want := range map[bool]string{true: name, false: storage.Dir(name)} {
		var got []string
		for info, err := range store.List(t.Context(), dir, recursive) {
			must.Succeed(t, err)
			got = append(got, info.Location)
		}
		if len(got) != 1 || got[0] != storage.Join(dir, want) {
			t.Errorf("listed %q, want only %s", got, want)
		}
	}
	if info, err := store.Stat(t.Context(), storage.Join(dir, storage.Dir(name))); err != nil || !info.IsDir {
		t.Errorf("Stat of a marked directory: %+v, %v", info, err)
	}
}

func testS3Denied(t *testing.T) {
	file := s3Root + "/denied"
	expectCause(t, statError(t, cloud.New(cloud.Options{Anonymous: true}), file), file, "access denied")
	expectCause(t, statError(t, openS3("", 0), "s3://writer:"+servers.SecretKey+"@bucket/key"), "credentials in the environment")
	for _, size := range []int{10, 9 << 20} {
		expectCause(t, putError(t, cloud.New(cloud.Options{Anonymous: true}), file, size), file, "access denied", "s3:PutObject")
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	expectCause(t, statError(t, openS3("", 0), file), "access denied", "SignatureDoesNotMatch")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	expectCause(t, statError(t, openS3("", 0), file), "no usable credentials", "AWS_PROFILE")
}

func testS3Abort(t *testing.T, server servers.S3) {
	unfinished := func() int {
		list, err := server.Client.ListMultipartUploads(t.Context(),
			&s3.ListMultipartUploadsInput{Bucket: aws.String(servers.Bucket), Prefix: aws.String("unfinished")})
		must.Succeed(t, err)
		return len(list.Uploads)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w, err := openS3("", 0).Create(ctx, s3Root+"/unfinished")
	must.Succeed(t, err)
	_, err = w.Write(storagetest.Noise(17 << 20))
	must.Succeed(t, err)
	before := unfinished()
	interrupt()
	w.Abort()
	if after := unfinished(); before != 1 || after != 0 {
		t.Errorf("%d uploads before the abort and %d after", before, after)
	}
}
