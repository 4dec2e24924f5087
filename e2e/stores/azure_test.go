//go:build e2e

package stores_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/stateinspect/stateinspect/e2e/stores/servers"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage/cloud"
	"github.com/stateinspect/stateinspect/savepoint/storage/storagetest"
)

func TestAzure(t *testing.T) {
	const account = "://" + servers.Bucket + "@" + servers.AzureAccount
	const root = "abfss" + account + ".dfs.core.windows.net"
	servers.Isolate(t)
	server := servers.StartAzure(t)
	open := func(endpoint string, attempts int) *cloud.Store {
		return cloud.New(cloud.Options{AzureEndpoint: endpoint, Attempts: attempts})
	}
	t.Setenv("AZURE_STORAGE_SERVICE_ENDPOINT", server.Endpoint)
	t.Setenv("AZURE_STORAGE_KEY", server.Key)
	testObjectStore(t, server.Endpoint, root, "--azure-endpoint", open)

	t.Run("directory markers", func(t *testing.T) {
		folder := &blockblob.UploadBufferOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}}
		_, err := server.Client.NewBlockBlobClient("marked/chk-1").UploadBuffer(t.Context(), nil, folder)
		must.Succeed(t, err)
		storagetest.Put(t, open("", 0), root+"/marked/chk-1/_metadata", nil)
		expectOnlyFile(t, open("", 0), root+"/marked", "chk-1/_metadata")
	})

	file := root + "/file"
	storagetest.Put(t, open("", 0), file, []byte("x"))
	t.Run("a wrong key", func(t *testing.T) {
		t.Setenv("AZURE_STORAGE_KEY", base64.StdEncoding.EncodeToString([]byte("wrong")))
		expectCause(t, statError(t, open("", 0), file), file, "access denied")
	})
	t.Run("another account's key is not used", func(t *testing.T) {
		t.Setenv("AZURE_STORAGE_ACCOUNT", "other")
		expectCause(t, statError(t, open("", 0), file), "no usable credentials", "az login")
	})
	t.Setenv("AZURE_STORAGE_KEY", "")
	t.Run("a connection string, and each scheme", func(t *testing.T) {
		t.Setenv("AZURE_STORAGE_SERVICE_ENDPOINT", "")
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName="+servers.AzureAccount+";AccountKey="+server.Key+";BlobEndpoint="+server.Endpoint)
		for scheme, service := range map[string]string{"abfs": "dfs", "wasb": "blob", "wasbs": "blob"} {
			storagetest.Expect(t, open("", 0), scheme+account+"."+service+".core.windows.net/file", []byte("x"))
		}
	})
	t.Run("a SAS token", func(t *testing.T) {
		signed, err := server.Client.GetSASURL(sas.ContainerPermissions{Read: true}, time.Now().Add(time.Hour), nil)
		must.Succeed(t, err)
		_, token, _ := strings.Cut(signed, "?")
		t.Setenv("AZURE_STORAGE_SAS_TOKEN", token)
		storagetest.Expect(t, open("", 0), file, []byte("x"))
		expectCause(t, putError(t, open("", 0), file, 1), "access denied")
		broken := servers.StartProxy(t, server.Endpoint, servers.Faults{Drop: 1})
		if err := statError(t, open(broken.Endpoint, 1), file); err == nil || strings.Contains(err.Error(), "sig=") {
			t.Errorf("want an error without the token, got %v", err)
		}
	})
}
