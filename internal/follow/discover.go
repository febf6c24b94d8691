package follow

import (
	"context"
	"slices"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// outlook is the outcome of a look-up.
type outlook struct {
	// ranges go from where each partition stands to its end.
	ranges []offsetrange.Range
	gaps   []offsetrange.Gap
	// away has no ranges.
	away kclient.Away
}

// locator gives each of the partitions that exists its range from where it stands to its end.
type locator func(context.Context, *kclient.Client, []offsetrange.TopicPartition, offsetrange.Positions) (outlook, error)

// Discover finds the selection's partitions as they are now, and gives each its
// range from where it stands to its end. A new one starts at offset 0, so that
// what retention took before we saw it is a gap too.
func Discover(
	ctx context.Context, client *kclient.Client, selection offsetrange.Selection, positions offsetrange.Positions,
) ([]offsetrange.Range, []offsetrange.Gap, error) {
	found, err := discover(ctx, client, selection, positions, locateAll)
	return found.ranges, found.gaps, err
}

func discover(ctx context.Context, client *kclient.Client, selection offsetrange.Selection, positions offsetrange.Positions, locate locator) (outlook, error) {
	metadata, err := client.Metadata(ctx, selection.TopicNames())
	if err != nil {
		return outlook{}, err
	}
	partitions := metadata.Partitions(selection)
	var gaps []offsetrange.Gap
	for _, tp := range positions.Partitions() {
		if selection.Contains(tp) {
			partitions = append(partitions, tp)
		} else {
			gaps = append(gaps, offsetrange.Gap{TopicPartition: tp, From: positions[tp].Offset, Until: offsetrange.Latest, Cause: offsetrange.Deselected})
		}
	}
	slices.SortFunc(partitions, offsetrange.TopicPartition.Compare)
	found, err := locate(ctx, client, slices.Compact(partitions), positions)
	found.gaps = append(gaps, found.gaps...)
	return found, err
}

func locateAll(ctx context.Context, client *kclient.Client, partitions []offsetrange.TopicPartition, positions offsetrange.Positions) (outlook, error) {
	logs, err := client.Logs(ctx, partitions)
	if err != nil {
		return outlook{}, err
	}
	return fit(ctx, client, partitions, positions, logs)
}

// locateAtHand does not wait for the partitions without a leader, if there are others.
func locateAtHand(ctx context.Context, client *kclient.Client, partitions []offsetrange.TopicPartition, positions offsetrange.Positions) (outlook, error) {
	logs, away, err := client.LogsAtHand(ctx, partitions, 1)
	if err != nil {
		return outlook{}, err
	}
	found, err := fit(ctx, client, without(partitions, away.Partitions), positions, logs)
	found.away = away
	return found, err
}

func fit(
	ctx context.Context, client *kclient.Client, partitions []offsetrange.TopicPartition, positions offsetrange.Positions,
	logs map[offsetrange.TopicPartition]planning.Log,
) (outlook, error) {
	var ranges []offsetrange.Range
	for _, tp := range partitions {
		_, known := positions[tp]
		if _, exists := logs[tp]; known || exists {
			ranges = append(ranges, offsetrange.Between(tp, positions[tp], offsetrange.Position{Offset: offsetrange.Latest}))
		}
	}
	ranges, gaps, err := client.Fit(ctx, ranges, logs)
	ranges = slices.DeleteFunc(ranges, func(r offsetrange.Range) bool {
		_, exists := logs[r.TopicPartition]
		return !exists
	})
	return outlook{ranges: ranges, gaps: gaps}, err
}

// Orphans gives the loss, of the given causes, in partitions that no member of a group
// may be following: a group assigns a deleted partition to nobody.
// It waits for no leader, and says which partitions it could not judge for want of one.
func Orphans(
	ctx context.Context, s *session.Session, positions offsetrange.Positions, allowed bool, causes ...offsetrange.Cause,
) (gaps []offsetrange.Gap, unjudged []offsetrange.TopicPartition, _ error) {
	if len(positions) == 0 {
		return nil, nil, nil
	}
	partitions := positions.Partitions()
	logs, away, err := s.Client.LogsAtHand(ctx, partitions, 0)
	if err != nil {
		return nil, nil, err
	}
	found, err := fit(ctx, s.Client, without(partitions, away.Partitions), positions, logs)
	if err != nil {
		return nil, nil, err
	}
	gaps = slices.DeleteFunc(found.gaps, func(gap offsetrange.Gap) bool { return !slices.Contains(causes, gap.Cause) })
	return gaps, away.Partitions, s.Tolerate(ctx, gaps, allowed)
}
