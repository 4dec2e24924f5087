//go:build e2e

package servers

import (
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stateinspect/stateinspect/internal/must"
)

// Every object store here starts with an empty Bucket. The keys are those of the S3 server.
const (
	Bucket    = "snapshots"
	AccessKey = "made-up-user"
	SecretKey = "made-up-secret"
	Region    = "us-east-1"
)

// S3 is a running MinIO.
type S3 struct {
	Endpoint string
	Client   *s3.Client // for what a store has no call for
}

// StartS3 runs MinIO, and points the environment of this process and its children at it.
func StartS3(tb testing.TB) S3 {
	tb.Helper()
	Isolate(tb)
	address := "127.0.0.1:" + freePorts(tb, 1)[0]
	server := S3{Endpoint: "http://" + address}
	server.Client = s3.New(s3.Options{
		BaseEndpoint: &server.Endpoint, Region: Region, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	for name, value := range map[string]string{
		"MINIO_ROOT_USER": AccessKey, "MINIO_ROOT_PASSWORD": SecretKey,
		"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off",
		"AWS_ENDPOINT_URL": server.Endpoint, "AWS_REGION": Region, "AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey,
	} {
		tb.Setenv(name, value)
	}
	createBucket := func(string) error {
		_, err := server.Client.CreateBucket(tb.Context(), &s3.CreateBucketInput{Bucket: aws.String(Bucket)})
		return err
	}
	start(tb, createBucket, filepath.Join(installed(tb, "s3"), "bin/minio"),
		"server", "--quiet", "--address", address, "--certs-dir", tb.TempDir(), tb.TempDir())
	return server
}

// CreateBucket adds a bucket.
func (s S3) CreateBucket(tb testing.TB, name string) {
	tb.Helper()
	_, err := s.Client.CreateBucket(tb.Context(), &s3.CreateBucketInput{Bucket: &name})
	must.Succeed(tb, err)
}
