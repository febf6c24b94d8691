package batch

import (
	"context"
	"fmt"
	"time"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/invalid"
	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Plan is a query resolved into offsets. It is plain data: print it, store it as
// JSON, or send its ranges to other processes.
type Plan struct {
	// Ranges has the ranges that are not empty, by partition and offset.
	Ranges []offsetrange.Range `json:"ranges"`
	// End is where each selected partition stands once the plan has been read.
	End offsetrange.Positions `json:"end"`
	// Gaps is the loss that AllowDataLoss tolerated while planning.
	Gaps []offsetrange.Gap `json:"gaps,omitempty"`
	// OpenTransactions lists the partitions whose end is held back.
	OpenTransactions []OpenTransaction `json:"openTransactions,omitempty"`
	// Types is what surveying the ranges learnt, if a decoder is a [converter.Learner].
	Types converter.Types `json:"types,omitzero"`
}

// OpenTransaction says that under read_committed a partition cannot be read
// past Offset yet, though its log goes on to HighWatermark.
type OpenTransaction struct {
	offsetrange.TopicPartition
	Offset        int64 `json:"offset"`
	HighWatermark int64 `json:"highWatermark"`
}

// String names the partition and both offsets.
func (t OpenTransaction) String() string {
	return fmt.Sprintf("%v: an open transaction holds back offsets [%d, %d)", t.TopicPartition, t.Offset, t.HighWatermark)
}

// Offsets counts the plan's offsets. Compaction and transactions make the rows fewer.
func (p Plan) Offsets() (total int64) {
	for _, r := range p.Ranges {
		total += r.Size()
	}
	return total
}

// Plan resolves a query. Loss that is already evident, such as a start before
// the log's or an end after it, follows AllowDataLoss. If a decoder is a
// [converter.Learner], planning reads the ranges to learn their types.
func (s *Source) Plan(ctx context.Context, q Query) (Plan, error) {
	if err := q.Validate(); err != nil {
		return Plan{}, err
	}
	client := s.pool.Client()
	// The logs are looked up before the times: if a time then matches nothing, no
	// record before the log's end can be stamped at or after it.
	partitions, logs, err := client.SelectLogs(ctx, q.Topics)
	if err != nil {
		return Plan{}, err
	}
	ranges, err := s.resolveBounds(ctx, q, partitions, logs)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{End: make(offsetrange.Positions, len(ranges))}
	for _, r := range ranges {
		if log := logs[r.TopicPartition]; log.End < log.HighWatermark && (r.Until == offsetrange.Latest || r.Until > log.End) {
			plan.OpenTransactions = append(plan.OpenTransactions, OpenTransaction{r.TopicPartition, log.End, log.HighWatermark})
		}
	}
	if ranges, plan.Gaps, err = client.Fit(ctx, ranges, logs); err != nil {
		return Plan{}, err
	}
	if err := s.tolerate(plan.Gaps, q.AllowDataLoss); err != nil {
		return Plan{}, err
	}
	for _, r := range ranges {
		plan.End[r.TopicPartition] = r.End()
	}
	if plan.Types, err = s.survey(ctx, offsetrange.Split(ranges, 0, 0), q.Options, q.SurveyOffsets); err != nil {
		return Plan{}, err
	}
	plan.Ranges = offsetrange.Split(ranges, q.MinPartitions, q.MaxRecordsPerPartition)
	return plan, nil
}

// tolerate applies failOnDataLoss.
func (s *Source) tolerate(gaps []offsetrange.Gap, allowed bool) error {
	s.pool.CountGaps(gaps)
	for _, gap := range gaps {
		if !allowed {
			return &offsetrange.DataLossError{Gap: gap}
		}
		s.pool.Client().Logger().Warn("data loss", "gap", gap)
	}
	return nil
}

type (
	logs   = map[offsetrange.TopicPartition]planning.Log
	points = map[offsetrange.TopicPartition]planning.Point
)

// resolveBounds turns the query's times into offsets. Placeholders remain.
func (s *Source) resolveBounds(ctx context.Context, q Query, partitions []offsetrange.TopicPartition, logs logs) ([]offsetrange.Range, error) {
	from, err := planning.Points(q.From, partitions, offsetrange.Earliest)
	if err != nil {
		return nil, invalid.Errorf("start: %w", err)
	}
	until, err := planning.Points(q.Until, partitions, offsetrange.Latest)
	if err != nil {
		return nil, invalid.Errorf("end: %w", err)
	}
	if err := s.resolveTimes(ctx, from, 0, planning.RequiresMatch(q.From), logs); err != nil {
		return nil, err
	}
	atEnd := map[offsetrange.TopicPartition]int64{} // noted now, as the next look-up may move the ends
	for tp, point := range from {
		if point.Offset == offsetrange.Latest {
			atEnd[tp] = logs[tp].End
		}
	}
	if err := s.resolveTimes(ctx, until, q.Lateness, planning.RequiresMatch(q.Until), logs); err != nil {
		return nil, err
	}

	ranges := make([]offsetrange.Range, len(partitions))
	for i, tp := range partitions {
		start, end := from[tp], until[tp]
		r := offsetrange.Range{TopicPartition: tp, From: start.Offset, Until: end.Offset}
		if r.From == offsetrange.Latest {
			r.From = atEnd[tp]
		}
		if r.Until == offsetrange.Earliest {
			return nil, invalid.Errorf("%v: a read cannot end at earliest", tp)
		}
		if r.Resolved() && r.From > r.Until && !start.Time.IsZero() && start.Offset == offsetrange.Latest {
			r.From = r.Until // nothing is stamped that late, so there is nothing to read
		}
		if q.ExactTime {
			if r.Window = (offsetrange.TimeWindow{From: start.Time, Until: end.Time}); r.Window.IsZero() {
				return nil, invalid.Errorf("exact time needs a time as the start or the end")
			}
		}
		if err := r.Validate(); err != nil {
			return nil, err
		}
		ranges[i] = r
	}
	return ranges, nil
}

// resolveTimes gives each point that is a time its offset, or Latest if no
// record is stamped that late.
func (s *Source) resolveTimes(ctx context.Context, bound points, shift time.Duration, mustMatch bool, logs logs) error {
	times := map[offsetrange.TopicPartition]time.Time{}
	for tp, point := range bound {
		if !point.Time.IsZero() {
			times[tp] = point.Time.Add(shift)
		}
	}
	offsets, err := s.pool.Client().OffsetsAt(ctx, times)
	if err != nil {
		return err
	}
	for tp, t := range times {
		offset, answered := offsets[tp]
		if !answered {
			offset = offsetrange.Latest
			delete(logs, tp)
		} else if offset == offsetrange.Latest && mustMatch {
			return invalid.Errorf("%v has no record stamped at or after %s", tp, t.UTC().Format(time.RFC3339Nano))
		}
		if log, ok := logs[tp]; ok && offset > log.End { // it arrived between the two look-ups
			log.End, log.HighWatermark, log.Epoch = offset, max(log.HighWatermark, offset), offsetrange.Epoch{}
			logs[tp] = log
		}
		bound[tp] = planning.Point{Offset: offset, Time: bound[tp].Time}
	}
	return nil
}
