package batch

import (
	"context"
	"slices"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// startPositions resolves the query's start, for a stream without stored positions.
func (s *Source) startPositions(ctx context.Context, q Query) (offsetrange.Positions, []ExpiredStart, error) {
	resolved, err := s.resolve(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	positions := make(offsetrange.Positions, len(resolved.Ranges))
	var inLog []offsetrange.Range
	for _, r := range resolved.Ranges {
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
	inLog, _, err = s.session.Client.Fit(ctx, inLog, resolved.logs)
	for _, r := range inLog {
		if r.From == positions[r.TopicPartition].Offset && r.TopicID == positions[r.TopicPartition].TopicID {
			positions[r.TopicPartition] = r.Start()
		}
	}
	return positions, resolved.ExpiredStarts, err
}

// addedStarts resolves the query's start for the topics that it names and that have no
// position. Those that a pattern has come to match are new, and start at offset 0.
func (s *Source) addedStarts(ctx context.Context, q Query, positions offsetrange.Positions) (offsetrange.Positions, []ExpiredStart, error) {
	known := topicsOf(positions)
	names := slices.DeleteFunc(q.Topics.TopicNames(), func(name string) bool { return known[name] })
	assigned := slices.DeleteFunc(q.Topics.Assigned(), func(tp offsetrange.TopicPartition) bool { return known[tp.Topic] })
	switch {
	case len(assigned) > 0:
		q.Topics = offsetrange.Partitions(assigned...)
	case len(names) > 0:
		q.Topics = offsetrange.Topics(names...)
	default:
		return offsetrange.Positions{}, nil, nil
	}
	q.From = planning.Without(q.From, known)
	return s.startPositions(ctx, q)
}

func topicsOf(positions offsetrange.Positions) map[string]bool {
	topics := map[string]bool{}
	for tp := range positions {
		topics[tp.Topic] = true
	}
	return topics
}

// checkNewNames refuses a misspelt topic or partition. One that has a position
// did exist, and its absence is data loss instead.
func checkNewNames(ctx context.Context, client *kclient.Client, selection offsetrange.Selection, positions offsetrange.Positions) error {
	known := topicsOf(positions)
	names := slices.DeleteFunc(selection.TopicNames(), func(name string) bool { return known[name] })
	assigned := slices.DeleteFunc(selection.Assigned(), func(tp offsetrange.TopicPartition) bool {
		_, stored := positions[tp]
		return stored
	})
	var err error
	if len(assigned) > 0 {
		_, err = client.Select(ctx, offsetrange.Partitions(assigned...))
	} else if len(names) > 0 {
		_, err = client.Select(ctx, offsetrange.Topics(names...))
	}
	return err
}
