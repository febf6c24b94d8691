package batch

import (
	"context"
	"slices"

	"github.com/karrow-go/karrow/internal/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

// startPositions resolves the query's start, for a stream without stored positions.
func (s *Source) startPositions(ctx context.Context, q Query) (offsetrange.Positions, []ExpiredStart, error) {
	resolved, err := s.resolve(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	positions := make(offsetrange.Positions, len(resolved.ranges))
	var inLog []offsetrange.Range
	for _, r := range resolved.ranges {
		log := resolved.logs[r.TopicPartition]
		start := offsetrange.Position{Offset: r.From, TopicID: log.TopicID}
		if r.From == offsetrange.Earliest {
			start.Offset = log.Start
		}
		if start.Offset > log.HighWatermark || start.Offset < log.Start {
			// Refused before it is stored, so that a mistyped offset can be corrected.
			if _, gaps := log.Clip(r); len(gaps) > 0 && !q.AllowDataLoss {
				return nil, nil, &offsetrange.DataLossError{Gap: gaps[0]}
			}
		} else if start.Offset > log.Start {
			start.Epoch = log.Epoch
			inLog = append(inLog, offsetrange.Between(r.TopicPartition, start, offsetrange.Position{Offset: offsetrange.Latest}))
		}
		positions[r.TopicPartition] = start
	}
	// Fitting replaces the epoch of a leader that has written nothing, which its successor would not know.
	inLog, _, err = s.pool.Client().Fit(ctx, inLog, resolved.logs)
	for _, r := range inLog {
		if r.From == positions[r.TopicPartition].Offset && r.TopicID == positions[r.TopicPartition].TopicID {
			positions[r.TopicPartition] = r.Start()
		}
	}
	return positions, resolved.expired, err
}

// discover finds the selection's partitions as they are now, and gives each its
// range from where it stands to its end. A new one starts at offset 0, so that
// what retention took before we saw it is a gap too.
func (s *Source) discover(
	ctx context.Context, q Query, positions offsetrange.Positions, opening bool,
) (ranges []offsetrange.Range, gaps []offsetrange.Gap, err error) {
	client := s.pool.Client()
	metadata, err := client.Metadata(ctx, q.Topics.TopicNames())
	if err != nil {
		return nil, nil, err
	}
	if opening {
		if err := checkNewNames(ctx, client, q.Topics, metadata, positions); err != nil {
			return nil, nil, err
		}
	}
	partitions := metadata.Partitions(q.Topics)
	for _, tp := range positions.Partitions() {
		if q.Topics.Contains(tp) {
			partitions = append(partitions, tp)
		} else {
			gaps = append(gaps, offsetrange.Gap{TopicPartition: tp, From: positions[tp].Offset, Until: offsetrange.Latest, Cause: offsetrange.Deselected})
		}
	}
	slices.SortFunc(partitions, offsetrange.TopicPartition.Compare)
	ranges, lost, err := s.locate(ctx, slices.Compact(partitions), positions)
	if err != nil {
		return nil, nil, err
	}
	gaps = append(gaps, lost...)
	return ranges, gaps, s.tolerate(gaps, q.AllowDataLoss)
}

// locate gives each of the partitions that exists its range from where it stands to its end.
func (s *Source) locate(
	ctx context.Context, partitions []offsetrange.TopicPartition, positions offsetrange.Positions,
) (ranges []offsetrange.Range, gaps []offsetrange.Gap, err error) {
	client := s.pool.Client()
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

// checkNewNames refuses a misspelt topic or partition. One that has a position
// did exist, and its absence is data loss instead.
func checkNewNames(
	ctx context.Context, client *kclient.Client, selection offsetrange.Selection, metadata kclient.Metadata, positions offsetrange.Positions,
) error {
	known := map[string]bool{}
	for tp := range positions {
		known[tp.Topic] = true
	}
	names := slices.DeleteFunc(selection.TopicNames(), func(name string) bool { return known[name] || len(metadata.Topics[name].Leaders) > 0 })
	assigned := slices.DeleteFunc(selection.Assigned(), func(tp offsetrange.TopicPartition) bool {
		_, stored := positions[tp]
		return stored || int(tp.Partition) < len(metadata.Topics[tp.Topic].Leaders)
	})
	var err error
	if len(assigned) > 0 {
		_, err = client.Select(ctx, offsetrange.Partitions(assigned...))
	} else if len(names) > 0 {
		_, err = client.Select(ctx, offsetrange.Topics(names...))
	}
	return err
}
