package cloud

import (
	"context"

	azureblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"github.com/stateinspect/stateinspect/savepoint/storage/internal/remote"
)

// copyAzure waits for a server-side copy. Azure shows the target from the start, and keeps it when the
// copy fails, so it is deleted then. gocloud's own Copy leaves it, and panics if a poll fails.
func copyAzure(ctx context.Context, source, target object) error {
	blob := target.bucket.azure.NewBlobClient(target.key)
	begun, err := blob.StartCopyFromURL(ctx, source.bucket.azure.NewBlobClient(source.key).URL(), nil)
	if err != nil {
		return target.explain(ctx, err)
	}
	if err = awaitAzureCopy(ctx, blob, begun.CopyStatus); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		if begun.CopyID != nil {
			_, _ = blob.AbortCopyFromURL(ctx, *begun.CopyID, nil)
		}
		_, _ = blob.Delete(ctx, nil)
	}
	return target.explain(ctx, err)
}

func awaitAzureCopy(ctx context.Context, blob *azureblob.Client, status *azureblob.CopyStatusType) error {
	for polls := 1; status != nil && *status == azureblob.CopyStatusTypePending; polls++ {
		if err := remote.Pause(ctx, polls); err != nil {
			return err
		}
		properties, err := blob.GetProperties(ctx, nil)
		if err != nil {
			return err
		}
		status = properties.CopyStatus
	}
	if status == nil || *status != azureblob.CopyStatusTypeSuccess {
		return &remote.Error{Problem: "the server gave up copying the file", Remedy: "try again"}
	}
	return nil
}
