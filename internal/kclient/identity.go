package kclient

import (
	"context"

	"github.com/karrow-go/karrow/cluster"
)

// ConfirmCluster gives the cluster's ID, which is empty if its brokers tell none.
// It fails with a [cluster.OtherClusterError] if storedID is another cluster's.
func (c *Client) ConfirmCluster(ctx context.Context, storedID string) (id string, err error) {
	metadata, err := c.Metadata(ctx, []string{})
	if err != nil {
		return "", err
	}
	return metadata.ClusterID, sameCluster(storedID, metadata.ClusterID)
}

// sameCluster lets an unknown ID pass.
func sameCluster(expected, found string) error {
	if expected == "" || found == "" || expected == found {
		return nil
	}
	return &cluster.OtherClusterError{Expected: expected, Found: found}
}
