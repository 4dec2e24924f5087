package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// Real servers are in e2e/stores. These tests cover the replies that those never give.

// storeOver returns a store whose every cloud is the handler, with made-up credentials.
func storeOver(t *testing.T, handler http.HandlerFunc) *Store {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none, "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "", "AWS_DEFAULT_REGION": "",
		"AZURE_STORAGE_KEY": "c2VjcmV0", "AZURE_STORAGE_ACCOUNT": "", "AZURE_STORAGE_CONNECTION_STRING": "",
		"GOOGLE_APPLICATION_CREDENTIALS": none,
	} {
		t.Setenv(name, value)
	}
	return New(Options{S3Endpoint: server.URL, GCSEndpoint: server.URL, AzureEndpoint: server.URL, Attempts: 1})
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		location, body string
		status         int
		cause          string
	}{
		{"gs://b/k", "lacks storage.objects.get", 403, "access denied (403: lacks storage.objects.get)"},
		{"gs://b/k", "", 429, "throttling"},
		{"s3://b/k", "<Error><Code>InvalidObjectState</Code></Error>", 403, "archived"},
		{"s3://b/k", "<Error><Code>ExpiredToken</Code></Error>", 400, "access denied (400 ExpiredToken)"},
		{"s3://b/k", "<Error><Code>RequestTimeTooSkewed</Code></Error>", 403, "clock"},
		{"s3://b/k", "the whole object", 200, "ignores byte ranges"},
		{"wasbs://c@account/k", "<Error><Code>BlobArchived</Code></Error>", 409, "archived"},
		{"wasbs://c@account/k", "a login page", 200, "does not answer as Azure"},
		{"wasbs://c@account/k?sig=secret", "", 200, "AZURE_STORAGE_SAS_TOKEN"},
	} {
		store := storeOver(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := store.Read(t.Context(), c.location, 4, 5)
		if message := fmt.Sprint(err); !strings.Contains(message, c.cause) || strings.Contains(message, "secret") || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s, %d: got %q, want %q", c.location, c.status, message, c.cause)
		}
	}
}

func TestS3FindsTheRegionOfABucket(t *testing.T) {
	store := storeOver(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/s3/") {
			w.WriteHeader(http.StatusMovedPermanently)
		}
	})
	if _, err := store.Stat(t.Context(), "s3://b/k"); err != nil {
		t.Error(err)
	}
}

func TestAzureHostsGetCredentialsOnlyIfAzures(t *testing.T) {
	for authority, want := range map[string]string{
		"c@acct.dfs.core.windows.net":              "https://acct.blob.core.windows.net",
		"c@acct.blob.core.chinacloudapi.cn":        "https://acct.blob.core.chinacloudapi.cn",
		"c@acct.dfs.core.windows.net.example.test": "",
		"c@acct.example.test":                      "",
		"acct.dfs.core.windows.net":                "",
	} {
		if c, err := findAzureContainer(authority, ""); c.service != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", authority, c.service, err)
		}
	}
}

func TestEndpointURL(t *testing.T) {
	for endpoint, want := range map[string]string{
		"oss-eu-central-1.aliyuncs.com": "https://oss-eu-central-1.aliyuncs.com",
		"HTTP://minio:9000/":            "http://minio:9000",
		"s3://bucket":                   "",
		"https://id:secret@host":        "",
		"https://secret@host":           "",
		"https://host?key=secret":       "",
	} {
		if got, err := endpointURL(endpoint); got != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%s: got %q, %v", endpoint, got, err)
		}
	}
}

func TestPartsHoldTheLargestObject(t *testing.T) {
	const largestObject, largestPart = 5 << 40, 5 << 30
	var total int64
	for i := range maxParts {
		total += sizeOfPart(i)
	}
	if total < largestObject || sizeOfPart(maxParts-1) > largestPart {
		t.Errorf("%d bytes fit, in parts of up to %d", total, sizeOfPart(maxParts-1))
	}
}

// describeObject sets the headers that each cloud sends with an object.
func describeObject(w http.ResponseWriter, version string) {
	const someTime = "Mon, 02 Jan 2006 15:04:05 GMT"
	for name, value := range map[string]string{
		"Last-Modified": someTime, "ETag": `"` + version + `"`, "X-Goog-Generation": version, "X-Ms-Creation-Time": someTime, "X-Ms-Request-Id": "1",
	} {
		w.Header().Set(name, value)
	}
}

func TestAFileReplacedWithinASecondIsNoticed(t *testing.T) {
	const size = 5 << 20 // several requests
	for _, location := range []string{"s3://b/k", "gs://b/k", "wasbs://c@account/k"} {
		store := storeOver(t, func(w http.ResponseWriter, r *http.Request) {
			span := cmp.Or(r.Header.Get("X-Ms-Range"), r.Header.Get("Range"))
			version := "2"
			if r.Header.Set("Range", span); strings.HasPrefix(span, "bytes=0-") {
				version = "1"
			}
			describeObject(w, version)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(strings.Repeat(version, size)))
		})
		err := storage.Blob{Store: store, Location: location, Size: size}.ReadAt(t.Context(), make([]byte, size), 0)
		if !strings.Contains(fmt.Sprint(err), "was replaced") {
			t.Errorf("%s: got %v", location, err)
		}
	}
}

func TestAFailedAzureCopyLeavesNothing(t *testing.T) {
	for outcome, wantKept := range map[string]bool{"success": true, "failed": false, "no answer": false} {
		var exists atomic.Bool
		store := storeOver(t, func(w http.ResponseWriter, r *http.Request) {
			describeObject(w, "1")
			switch {
			case r.Method == http.MethodDelete:
				exists.Store(false)
				w.WriteHeader(http.StatusAccepted)
			case r.Header.Get("X-Ms-Copy-Source") != "":
				exists.Store(true)
				w.Header().Set("X-Ms-Copy-Status", "pending")
				w.WriteHeader(http.StatusAccepted)
			case strings.HasSuffix(r.URL.Path, "/source"):
				w.Header().Set("Content-Length", "7")
			case outcome == "no answer":
				w.WriteHeader(http.StatusInternalServerError)
			default:
				w.Header().Set("X-Ms-Copy-Status", outcome)
			}
		})
		err := store.Copy(t.Context(), storage.Blob{Store: store, Location: "wasbs://c@account/source", Size: 7}, "wasbs://c@account/target")
		if (err == nil) != wantKept || exists.Load() != wantKept {
			t.Errorf("%s: got %v, and the target exists: %t", outcome, err, exists.Load())
		}
	}
}
