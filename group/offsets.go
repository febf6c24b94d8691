package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// Offsets gives all that a group has committed in topics that exist, without joining it.
func Offsets(ctx context.Context, pool *consumerpool.Pool, id string) (offsetrange.Positions, error) {
	client := session.Of(pool).Client
	metadata, err := client.Metadata(ctx, nil)
	if err != nil {
		return nil, err
	}
	positions, err := committed(ctx, client.Coordinator(id), id, metadata.Partitions(offsetrange.Pattern(".*")))
	if errors.Is(err, cluster.ErrorCode(kerr.GroupIDNotFound.Code)) {
		return offsetrange.Positions{}, nil
	}
	return positions, err
}

func committed(ctx context.Context, coordinator *kclient.Coordinator, id string, partitions []offsetrange.TopicPartition) (offsetrange.Positions, error) {
	offsets, err := coordinator.Offsets(ctx, partitions)
	if err != nil {
		return nil, fmt.Errorf("looking up the offsets of group %q: %w", id, err)
	}
	positions := make(offsetrange.Positions, len(offsets))
	for tp, offset := range offsets {
		positions[tp] = offsetrange.Position{Offset: offset.Offset, Epoch: offset.Epoch, TopicID: decodeCommitMetadata(offset.Metadata).TopicID}
	}
	return positions, nil
}
