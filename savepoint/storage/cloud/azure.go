package cloud

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"github.com/stateinspect/stateinspect/savepoint/storage/internal/remote"
)

const (
	azureAccess = `run "az login" as someone with the role Storage Blob Data Reader (Contributor to write), ` +
		"or set AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING for this account"

	// azureFolderKey is the metadata that marks an empty blob as a directory.
	azureFolderKey = "hdi_isfolder"
)

var (
	azureAuthority    = regexp.MustCompile(`^([a-z0-9$-]+)@([a-z0-9]+)(?:\.(?:dfs|blob)\.([a-z0-9.-]+))?$`)
	connectionAccount = regexp.MustCompile(`(?:^|;)AccountName=([^;]*)`)
)

// azureContainer is what a location and the user's settings say about a container.
type azureContainer struct {
	name, account string
	service       string // the URL of the account's blob service
	chosen        bool   // by the user, rather than from the location
}

// findAzureContainer serves abfs too through the blob service, which every account has.
func findAzureContainer(authority, endpoint string) (c azureContainer, err error) {
	parts := azureAuthority.FindStringSubmatch(strings.ToLower(authority))
	if parts == nil {
		return c, &remote.Error{Problem: "the location names no container and account", Remedy: "write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH"}
	}
	c = azureContainer{name: parts[1], account: parts[2], chosen: endpoint != ""}
	if c.chosen {
		c.service, err = endpointURL(endpoint)
		return c, err
	}
	domain := "blob." + cmp.Or(parts[3], "core.windows.net")
	if !azureblob.AllowedStorageDomains[domain] {
		return c, &remote.Error{
			Problem: domain + " is not one of Azure's domains, so it gets no credentials",
			Remedy:  "if you trust it, set AZURE_STORAGE_SERVICE_ENDPOINT to its URL",
		}
	}
	c.service = "https://" + c.account + "." + domain
	return c, nil
}

func openAzure(ctx context.Context, authority string, options Options) (*bucket, error) {
	c, err := findAzureContainer(authority, cmp.Or(options.AzureEndpoint, os.Getenv("AZURE_STORAGE_SERVICE_ENDPOINT")))
	if err != nil {
		return nil, err
	}
	client, err := c.client(ctx, options)
	if err != nil {
		return nil, noCredentials(err, azureAccess)
	}
	opened, err := azureblob.OpenBucket(ctx, client, nil)
	return &bucket{Bucket: opened, name: c.name, azure: client, access: azureAccess}, err
}

// client takes the first credentials that the environment holds for this account.
func (c azureContainer) client(ctx context.Context, options Options) (*container.Client, error) {
	settings := &container.ClientOptions{ClientOptions: policy.ClientOptions{
		Transport:       &http.Client{Transport: newTransport()},
		PerCallPolicies: []policy.Policy{requireAzure{}},
		Retry: policy.RetryOptions{
			MaxRetries: int32(cmp.Or(min(options.Attempts, 1000)-1, -1)), //nolint:gosec // Bounded. Zero would mean the SDK's default.
			RetryDelay: remote.FirstPause, MaxRetryDelay: remote.LongestPause,
		},
	}}
	account, address := c.account, c.service+"/"+c.name
	connection := os.Getenv("AZURE_STORAGE_CONNECTION_STRING")
	named := connectionAccount.FindStringSubmatch(connection)
	key, token := os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN")
	sameAccount := cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT"), account) == account
	switch {
	case options.Anonymous:
		return container.NewClientWithNoCredential(address, settings)
	case named != nil && named[1] == account, named == nil && strings.Contains(connection, "://"+account+"."):
		if c.chosen {
			connection = strings.TrimSuffix(connection, ";") + ";BlobEndpoint=" + c.service
		}
		client, err := container.NewClientFromConnectionString(connection, c.name, settings)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING is malformed") // The cause might quote it.
		}
		return client, nil
	case sameAccount && key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_KEY is not base64")
		}
		return container.NewClientWithSharedKeyCredential(address, credential, settings)
	case sameAccount && token != "":
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(token, "?"), settings)
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err == nil {
		_, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	}
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, credential, settings)
}

// requireAzure refuses a success from some other server, since gocloud panics on a reply without Azure's headers.
type requireAzure struct{}

func (requireAzure) Do(request *policy.Request) (*http.Response, error) {
	reply, err := request.Next()
	if err == nil && reply.StatusCode < http.StatusMultipleChoices && reply.Header.Get("X-Ms-Request-Id") == "" {
		_ = reply.Body.Close()
		return nil, &remote.Error{Problem: "the server does not answer as Azure does", Remedy: "check the endpoint, and any proxy before it"}
	}
	return reply, err
}

// checkAzureName refuses the characters that gocloud would silently replace with others.
func checkAzureName(key string) error {
	if strings.ContainsAny(key, `\"#%?`) {
		return &remote.Error{Problem: `paths in Azure that hold any of \ " # % ? are not supported`, Remedy: "use another path; a SAS token belongs in AZURE_STORAGE_SAS_TOKEN"}
	}
	return nil
}

func includeAzureMetadata(as func(any) bool) error {
	var options *container.ListBlobsHierarchyOptions
	if as(&options) {
		options.Include.Metadata = true
	}
	return nil
}

func isAzureFolder(entry *blob.ListObject) bool {
	var item container.BlobItem
	if entry.As(&item) {
		for key, value := range item.Metadata {
			if strings.EqualFold(key, azureFolderKey) && value != nil {
				return *value == "true"
			}
		}
	}
	return false
}
