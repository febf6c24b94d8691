package export

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

// dropDeleted reports the destination's partitions that no longer exist as loss, and
// commits that if it is allowed. A group assigns them to nobody, so every member looks.
func (r *run) dropDeleted(ctx context.Context) error {
	for {
		c, err := r.findDeleted(ctx)
		if err != nil || len(c.Ranges) == 0 {
			return err
		}
		fate, err := r.destination.Commit(ctx, c)
		if fate == lake.Committed {
			r.count(c)
		}
		if !errors.Is(err, lake.ErrOvertaken) {
			return err
		}
		if err := r.refresh(ctx); err != nil {
			return err
		}
	}
}

func (r *run) findDeleted(ctx context.Context) (lake.Change, error) {
	metadata, err := r.session.Client.Metadata(ctx, r.query.Topics.TopicNames())
	if err != nil {
		return lake.Change{}, err
	}
	unlisted := maps.Clone(r.destination.State().Positions)
	maps.DeleteFunc(unlisted, func(tp offsetrange.TopicPartition, _ offsetrange.Position) bool {
		return int(tp.Partition) < len(metadata.Topics[tp.Topic].Leaders)
	})
	// This does not take one broker's word for it. A partition that only lacks a leader exists.
	gaps, _, err := follow.Orphans(ctx, r.session, unlisted, r.query.AllowDataLoss, offsetrange.PartitionDeleted)
	gone := offsetrange.Positions{}
	for _, gap := range gaps {
		gone[gap.TopicPartition] = unlisted[gap.TopicPartition]
	}
	return lake.Change{Generation: r.admitted.Generation, Ranges: lake.Advances(gone, nil), Gaps: gaps}, err
}

// subscription is the topics to join a group with. A group refuses the name of a
// topic that is gone, as misspelt; but the job's first run has found them all.
func subscription(ctx context.Context, client *kclient.Client, topics offsetrange.Selection) (offsetrange.Selection, error) {
	names := topics.TopicNames()
	metadata, err := client.Metadata(ctx, names)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return len(metadata.Topics[name].Leaders) == 0 }) {
		return topics, err
	}
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	return offsetrange.Pattern(strings.Join(names, "|")), nil
}
