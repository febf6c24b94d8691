package export

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/offsetrange"
)

// dropDeleted reports the log's partitions that no longer exist as loss, and
// commits that if it is allowed. A group assigns them to nobody, so every member looks.
func (r *run) dropDeleted(ctx context.Context) error {
	for {
		c, err := r.findDeleted(ctx)
		if err != nil || len(c.ranges) == 0 {
			return err
		}
		outcome, err := r.ledger.commit(ctx, c)
		if outcome == committed {
			r.count(c)
		}
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

func (r *run) findDeleted(ctx context.Context) (change, error) {
	metadata, err := clientOf(r.source).Metadata(ctx, r.query.Topics.TopicNames())
	if err != nil {
		return change{}, err
	}
	unlisted := offsetrange.Positions{}
	for tp, position := range r.ledger.head.Positions {
		if int(tp.Partition) >= len(metadata.Topics[tp.Topic].Leaders) {
			unlisted[tp] = position
		}
	}
	if len(unlisted) == 0 {
		return change{}, nil
	}
	q := undecoded(r.query)
	q.Topics = offsetrange.Partitions(unlisted.Partitions()...)
	plan, err := r.source.PlanFrom(ctx, q, unlisted) // which does not take one broker's word for it
	for tp := range plan.End {
		delete(unlisted, tp) // It is there after all, and so its owner's business.
	}
	gaps := slices.DeleteFunc(plan.Gaps, func(gap offsetrange.Gap) bool { return positionOf(unlisted, gap.TopicPartition) == nil })
	return change{ranges: advances(unlisted, nil), gaps: gaps}, err
}

// subscription is the topics to join a group with. A group refuses the name of a
// topic that is gone, as misspelt; but the job's first run has found them all.
func (r *run) subscription(ctx context.Context) (offsetrange.Selection, error) {
	names := r.query.Topics.TopicNames()
	metadata, err := clientOf(r.source).Metadata(ctx, names)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return len(metadata.Topics[name].Leaders) == 0 }) {
		return r.query.Topics, err
	}
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	return offsetrange.Pattern(strings.Join(names, "|")), nil
}
