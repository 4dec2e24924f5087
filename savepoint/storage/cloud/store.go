// Package cloud is the [storage.Store] for S3 and its compatibles, Google Cloud Storage
// and Azure. Importing it links their SDKs; no client is built until a location needs one.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"regexp"
	"strings"

	gcs "cloud.google.com/go/storage"
	azureblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"

	"github.com/stateinspect/stateinspect/savepoint/storage"
	"github.com/stateinspect/stateinspect/savepoint/storage/internal/remote"
)

// Options configure a [Store]. The zero value takes everything from the environment,
// as each cloud's own tools do.
type Options struct {
	S3Endpoint    string // by default AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the profile's
	OSSEndpoint   string // by default OSS_ENDPOINT
	GCSEndpoint   string // by default STORAGE_EMULATOR_HOST; plain HTTP gets no credentials
	AzureEndpoint string // the account's blob service; by default AZURE_STORAGE_SERVICE_ENDPOINT

	Anonymous bool  // send no credentials, for a public bucket
	Attempts  int   // how often a request is tried; by default 8
	ReadAhead int64 // bytes that all streams together may read ahead; by default 32 MiB
}

const (
	defaultReadAhead = 32 << 20
	listPageSize     = 1000
)

// Store reads and writes objects. A directory is a prefix that some object has.
type Store struct {
	options    Options
	buckets    remote.Clients[*bucket]
	readAhead  *remote.Budget
	spareParts *remote.Buffers
}

// New returns a store for all of [Schemes].
func New(options Options) *Store {
	options.Attempts = cmp.Or(max(options.Attempts, 0), remote.DefaultAttempts)
	return &Store{
		options:    options,
		readAhead:  remote.NewBudget(cmp.Or(max(options.ReadAhead, 0), defaultReadAhead)),
		spareParts: remote.NewBuffers(partsInBackground),
	}
}

// Schemes returns the URI schemes that a [Store] serves.
func Schemes() []string {
	return []string{"s3", "s3a", "s3n", "s3p", "oss", "gs", "abfs", "abfss", "wasb", "wasbs"}
}

type bucket struct {
	*blob.Bucket
	name   string
	s3     *s3.Client        // nil in other clouds
	azure  *container.Client // likewise
	access string            // what to check when access is denied
}

// object is a key in a bucket, whether or not it exists.
type object struct {
	bucket        *bucket
	key, location string
}

var bucketName = regexp.MustCompile(`^[\w.-]+$`)

func (s *Store) object(ctx context.Context, location string) (object, error) {
	u := storage.Parse(location)
	b, err := s.buckets.Get(u.Scheme+"://"+u.Authority, func() (*bucket, error) { return s.connect(ctx, u) })
	o := object{bucket: b, key: strings.Trim(u.Path, "/"), location: location}
	if err == nil && b.azure != nil {
		err = checkAzureName(o.key)
	}
	return o, o.explain(ctx, err)
}

func (s *Store) connect(ctx context.Context, u storage.URI) (*bucket, error) {
	switch {
	case strings.HasPrefix(u.Scheme, "abfs"), strings.HasPrefix(u.Scheme, "wasb"):
		return openAzure(ctx, u.Authority, s.options)
	case !bucketName.MatchString(u.Authority):
		return nil, &remote.Error{
			Problem: "the location names no valid bucket",
			Remedy:  fmt.Sprintf("write %s://BUCKET/PATH, and give credentials in the environment", u.Scheme),
		}
	case u.Scheme == "gs":
		return openGCS(ctx, u.Authority, s.options)
	case u.Scheme == "oss":
		return openOSS(ctx, u.Authority, s.options)
	case strings.HasPrefix(u.Scheme, "s3"):
		return openS3(ctx, u.Authority, s.options)
	}
	return nil, &remote.Error{Problem: "not an object store", Remedy: "use one of " + strings.Join(Schemes(), ", ")}
}

// Stat implements [storage.Store]. A file takes one request, and a directory two.
func (s *Store) Stat(ctx context.Context, location string) (storage.Info, error) {
	o, err := s.object(ctx, location)
	if err != nil {
		return storage.Info{}, err
	}
	if o.key != "" {
		if info, err := o.stat(ctx); !errors.Is(err, fs.ErrNotExist) {
			return info, err
		}
	}
	_, _, err = o.listPage(ctx, blob.FirstPageToken, 1, true)
	return storage.Info{Location: location, IsDir: err == nil}, err
}

func (o object) stat(ctx context.Context) (storage.Info, error) {
	attributes, err := o.bucket.Attributes(ctx, o.key)
	if status := replyOf(err).status; status == http.StatusBadRequest || status == http.StatusForbidden {
		// The reply to a HEAD request has no body, and so no reason.
		if body, _, err := o.request(ctx, 0, 1); err == nil {
			_ = body.Close()
		} else if remote.IsExplained(err) {
			return storage.Info{}, err
		}
	}
	if err != nil {
		return storage.Info{}, o.explain(ctx, err)
	}
	marker := attributes.Metadata[azureFolderKey] == "true" || strings.HasPrefix(attributes.ContentType, "application/x-directory")
	return storage.Info{Location: o.location, Size: attributes.Size, Modified: attributes.ModTime, IsDir: marker && attributes.Size == 0}, nil
}

// Read implements [storage.Store]. A long range is fetched ahead of the reader, in
// parallel and at once, so ask only for bytes that you mean to read.
func (s *Store) Read(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	o, err := s.object(ctx, location)
	if err != nil {
		return nil, err
	}
	file := &remote.File{Location: location, Attempts: s.options.Attempts, Request: o.request}
	return file.ReadAhead(ctx, s.readAhead, offset, length)
}

func (o object) request(ctx context.Context, offset, length int64) (io.ReadCloser, remote.Version, error) {
	body, err := o.bucket.NewRangeReader(ctx, o.key, offset, length, nil)
	if replyOf(err).status == http.StatusRequestedRangeNotSatisfiable {
		return nil, remote.Version{}, io.EOF
	}
	if err == nil && offset > 0 && ignoresRange(body) {
		_ = body.Close()
		err = &remote.Error{Problem: "the server ignores byte ranges", Remedy: "check the endpoint, and any proxy before it"}
	}
	if err != nil {
		return nil, remote.Version{}, o.explain(ctx, err)
	}
	return body, remote.Version{Size: body.Size(), Modified: body.ModTime(), Tag: tagOf(body)}, nil
}

// tagOf returns the ETag or generation of an object. Its time is given only to the second.
func tagOf(body *blob.Reader) string {
	var (
		fromS3    s3.GetObjectOutput
		fromAzure azureblob.DownloadStreamResponse
		fromGCS   *gcs.Reader
	)
	switch {
	case body.As(&fromS3):
		return aws.ToString(fromS3.ETag)
	case body.As(&fromAzure) && fromAzure.ETag != nil:
		return string(*fromAzure.ETag)
	case body.As(&fromGCS):
		return fmt.Sprint(fromGCS.Attrs.Generation)
	}
	return ""
}

// List implements [storage.Store].
func (s *Store) List(ctx context.Context, dir string, recursive bool) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		o, err := s.object(ctx, dir)
		for token := blob.FirstPageToken; err == nil && len(token) > 0; {
			var page []storage.Info
			page, token, err = o.listPage(ctx, token, listPageSize, recursive)
			for _, info := range page {
				if !yield(info, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(storage.Info{}, err)
		}
	}
}

func (o object) listPage(ctx context.Context, token []byte, size int, recursive bool) (page []storage.Info, next []byte, err error) {
	options := &blob.ListOptions{Prefix: strings.TrimPrefix(o.key+"/", "/"), BeforeList: includeAzureMetadata}
	if !recursive {
		options.Delimiter = "/"
	}
	entries, next, err := o.bucket.ListPage(ctx, token, size, options)
	if err == nil && len(entries) == 0 && o.key != "" && string(token) == string(blob.FirstPageToken) {
		err = fs.ErrNotExist
	}
	u := storage.Parse(o.location)
	for _, entry := range entries {
		if entry.Key != options.Prefix && (entry.IsDir || !isDirectoryMarker(entry)) {
			u.Path = "/" + strings.TrimSuffix(entry.Key, "/")
			page = append(page, storage.Info{Location: u.String(), Size: entry.Size, Modified: entry.ModTime, IsDir: entry.IsDir})
		}
	}
	return page, next, o.explain(ctx, err)
}

// isDirectoryMarker knows the empty objects by which Hadoop's file systems imitate directories.
func isDirectoryMarker(entry *blob.ListObject) bool {
	return entry.Size == 0 && (strings.HasSuffix(entry.Key, "/") || strings.HasSuffix(entry.Key, "_$folder$") || isAzureFolder(entry))
}

// Remove implements [storage.Store].
func (s *Store) Remove(ctx context.Context, location string) error {
	o, err := s.object(ctx, location)
	if err != nil {
		return err
	}
	return o.explain(ctx, o.bucket.Delete(ctx, o.key))
}
