package follow

import (
	"context"
	"slices"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// Discover finds the selection's partitions as they are now, and gives each its
// range from where it stands to its end. A new one starts at offset 0, so that
// what retention took before we saw it is a gap too.
func Discover(
	ctx context.Context, client *kclient.Client, selection offsetrange.Selection, positions offsetrange.Positions,
) (ranges []offsetrange.Range, gaps []offsetrange.Gap, err error) {
	metadata, err := client.Metadata(ctx, selection.TopicNames())
	if err != nil {
		return nil, nil, err
	}
	partitions := metadata.Partitions(selection)
	for _, tp := range positions.Partitions() {
		if selection.Contains(tp) {
			partitions = append(partitions, tp)
		} else {
			gaps = append(gaps, offsetrange.Gap{TopicPartition: tp, From: positions[tp].Offset, Until: offsetrange.Latest, Cause: offsetrange.Deselected})
		}
	}
	slices.SortFunc(partitions, offsetrange.TopicPartition.Compare)
	ranges, lost, err := locate(ctx, client, slices.Compact(partitions), positions)
	return ranges, append(gaps, lost...), err
}

// locate gives each of the partitions that exists its range from where it stands to its end.
func locate(
	ctx context.Context, client *kclient.Client, partitions []offsetrange.TopicPartition, positions offsetrange.Positions,
) (ranges []offsetrange.Range, gaps []offsetrange.Gap, err error) {
	logs, err := client.Logs(ctx, partitions)
	if err != nil {
		return nil, nil, err
	}
	for _, tp := range partitions {
		_, known := positions[tp]
		if _, exists := logs[tp]; known || exists {
			ranges = append(ranges, offsetrange.Between(tp, positions[tp], offsetrange.Position{Offset: offsetrange.Latest}))
		}
	}
	if ranges, gaps, err = client.Fit(ctx, ranges, logs); err != nil {
		return nil, nil, err
	}
	return slices.DeleteFunc(ranges, func(r offsetrange.Range) bool {
		_, exists := logs[r.TopicPartition]
		return !exists
	}), gaps, nil
}

// Orphans gives the loss, of the given causes, in partitions that no member of a group
// may be following: a group assigns a deleted partition to nobody.
func Orphans(
	ctx context.Context, s *session.Session, positions offsetrange.Positions, allowed bool, causes ...offsetrange.Cause,
) ([]offsetrange.Gap, error) {
	if len(positions) == 0 {
		return nil, nil
	}
	_, gaps, err := locate(ctx, s.Client, positions.Partitions(), positions)
	if err != nil {
		return nil, err
	}
	gaps = slices.DeleteFunc(gaps, func(gap offsetrange.Gap) bool { return !slices.Contains(causes, gap.Cause) })
	return gaps, s.Tolerate(ctx, gaps, allowed)
}
