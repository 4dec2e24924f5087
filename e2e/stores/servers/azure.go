//go:build e2e

package servers

import (
	"encoding/base64"
	"path/filepath"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/stateinspect/stateinspect/internal/must"
)

// AzureAccount is the storage account that Azurite serves.
const AzureAccount = "flink"

// Azure is a running Azurite.
type Azure struct {
	Endpoint string // of the account's blob service
	Key      string
	Client   *container.Client // for what a store has no call for
}

// StartAzure runs Azurite with the container [Bucket].
func StartAzure(tb testing.TB) Azure {
	tb.Helper()
	port := freePorts(tb, 1)[0]
	server := Azure{Endpoint: "http://127.0.0.1:" + port + "/" + AzureAccount, Key: base64.StdEncoding.EncodeToString([]byte(SecretKey))}
	tb.Setenv("AZURITE_ACCOUNTS", AzureAccount+":"+server.Key)
	start(tb, logged("successfully listens"), "node", filepath.Join(installed(tb, "azure"), "node_modules/azurite/dist/src/blob/main.js"),
		"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--silent", "--disableTelemetry", "--skipApiVersionCheck")
	key, err := container.NewSharedKeyCredential(AzureAccount, server.Key)
	must.Succeed(tb, err)
	server.Client, err = container.NewClientWithSharedKeyCredential(server.Endpoint+"/"+Bucket, key, nil)
	must.Succeed(tb, err)
	_, err = server.Client.Create(tb.Context(), nil)
	must.Succeed(tb, err)
	return server
}
