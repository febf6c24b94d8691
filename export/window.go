package export

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/conversion"
	"github.com/karrow-go/karrow/internal/invalid"
	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// clockSkew is how far ahead of our clock a producer's may be.
const clockSkew = time.Minute

// planWindow plans a bounded job, unless a later plan could be a different one.
func planWindow(ctx context.Context, source *batch.Source, q batch.Query) (batch.Plan, error) {
	if until, ok := q.Until.Time(); ok { // spares the brokers a question
		if err := checkOver(until.Add(q.Lateness), time.Now()); err != nil {
			return batch.Plan{}, err
		}
	}
	if err := checkReached(ctx, source, q); err != nil {
		return batch.Plan{}, err
	}
	began := time.Now()
	plan, err := source.Plan(ctx, undecoded(q)) // a survey would come before the checks
	if err != nil {
		return plan, err
	}
	if err := checkEnd(ctx, source, q, plan, began); err != nil {
		return plan, err
	}
	cut, err := possiblyCut(ctx, source, q, plan)
	if err != nil {
		return plan, err
	}
	if len(cut) > 0 && !q.AllowDataLoss {
		return plan, fmt.Errorf("the window may start before the oldest record that is left: %w", &offsetrange.DataLossError{Gap: cut[0]})
	}
	plan.Gaps = append(plan.Gaps, cut...)
	plan.Types, err = survey(ctx, source, q, plan)
	return plan, err
}

func undecoded(q batch.Query) batch.Query {
	q.Convert = converter.Options{}
	return q
}

func checkOver(end, now time.Time) error {
	if end.After(now) {
		return fmt.Errorf("%w: it is open until %s", ErrNotYet, end.UTC().Format(time.RFC3339))
	}
	return nil
}

// checkReached refuses an end at an offset that is yet to be written. A plan
// would take that for loss, which it is only once the window has been stored.
func checkReached(ctx context.Context, source *batch.Source, q batch.Query) error {
	partitions, logs, err := clientOf(source).SelectLogs(ctx, q.Topics)
	if err != nil {
		return err
	}
	ends, err := planning.Points(q.Until, partitions, offsetrange.Latest)
	if err != nil {
		return invalid.Errorf("end: %w", err)
	}
	for _, tp := range partitions {
		if log, ok := logs[tp]; ok && ends[tp].Offset > log.HighWatermark {
			return fmt.Errorf("%w: it ends at offset %d of %v, which has only reached %d", ErrNotYet, ends[tp].Offset, tp, log.HighWatermark)
		}
	}
	return nil
}

func checkEnd(ctx context.Context, source *batch.Source, q batch.Query, plan batch.Plan, planned time.Time) error {
	ends, err := planning.Points(q.Until, plan.End.Partitions(), offsetrange.Latest)
	if err != nil {
		return err
	}
	for _, open := range plan.OpenTransactions {
		// Latest means the last stable offset, which a busy topic always has a transaction after.
		if end := ends[open.TopicPartition]; !end.Time.IsZero() || end.Offset != offsetrange.Latest {
			return fmt.Errorf("%w: in %v, an open transaction holds back offsets [%d, %d)", ErrNotYet, open.TopicPartition, open.Offset, open.HighWatermark)
		}
	}
	future := map[offsetrange.TopicPartition]time.Time{}
	for tp, end := range ends {
		if !end.Time.IsZero() {
			if err := checkOver(end.Time.Add(q.Lateness), planned); err != nil {
				return err
			}
			future[tp] = time.Now().Add(clockSkew)
		}
	}
	ahead, err := clientOf(source).OffsetsAt(ctx, future)
	if err != nil {
		return err
	}
	for _, tp := range plan.End.Partitions() {
		if offset, ok := ahead[tp]; ok && offset == plan.End[tp].Offset {
			return fmt.Errorf("%w: %v would end at offset %d, which is stamped in the future, so records of the window may lie behind it; "+
				"wait, or give the bounds as offsets", ErrNotYet, tp, offset)
		}
	}
	return nil
}

// possiblyCut finds the partitions where a start that is a time fell on the
// first record that retention has left. Kafka cannot say how the others were stamped.
func possiblyCut(ctx context.Context, source *batch.Source, q batch.Query, plan batch.Plan) (gaps []offsetrange.Gap, err error) {
	partitions := plan.End.Partitions()
	from, err := planning.Points(q.From, partitions, offsetrange.Earliest)
	if err != nil {
		return nil, err
	}
	logs, err := clientOf(source).Logs(ctx, partitions)
	if err != nil {
		return nil, err
	}
	starts := startsOf(plan)
	for _, tp := range partitions {
		if start := starts[tp].Offset; !from[tp].Time.IsZero() && start > 0 && start <= logs[tp].Start {
			gaps = append(gaps, offsetrange.Gap{TopicPartition: tp, From: 0, Until: start, Cause: offsetrange.RecordsDeleted})
		}
	}
	return gaps, nil
}

// startsOf is where each partition stands before the plan is read.
func startsOf(plan batch.Plan) offsetrange.Positions {
	starts := offsetrange.Positions{}
	maps.Copy(starts, plan.End)
	for _, r := range plan.Ranges {
		starts[r.TopicPartition] = r.Start()
	}
	return starts
}

// remainder is the parts of ranges that lie beyond positions.
func remainder(ranges []offsetrange.Range, positions offsetrange.Positions) (rest []offsetrange.Range) {
	for _, r := range ranges {
		position := positions[r.TopicPartition]
		if r.From, r.FromEpoch = position.Offset, position.Epoch; r.Size() > 0 {
			rest = append(rest, r)
		}
	}
	return rest
}

// checkLost makes sure that gaps account for all of a range that its read has not reached.
func checkLost(r offsetrange.Range, reached int64, gaps []offsetrange.Gap) error {
	for reached < r.Until {
		at := slices.IndexFunc(gaps, func(gap offsetrange.Gap) bool {
			return gap.TopicPartition == r.TopicPartition && gap.From <= reached && (reached < gap.Until || gap.Until == offsetrange.Latest)
		})
		if at < 0 {
			return fmt.Errorf("the read of %v ended at offset %d, and no gap accounts for the rest", r, reached)
		}
		if reached = gaps[at].Until; reached == offsetrange.Latest {
			break
		}
	}
	return nil
}

// checkPlanRead keeps a window from being completed anywhere but at its end.
func (c commit) checkPlanRead() error {
	for _, r := range c.Plan {
		if offset := c.Positions[r.TopicPartition].Offset; offset != r.Until {
			return fmt.Errorf("%w: the window has %v, but commit %d stands at offset %d", ErrDamaged, r, c.Number, offset)
		}
	}
	return nil
}

func survey(ctx context.Context, source *batch.Source, q batch.Query, plan batch.Plan) (converter.Types, error) {
	if !conversion.Learns(q.Convert) {
		return q.Convert.Types, nil
	}
	options := q.Options
	surveying, outcome := conversion.Survey(options.Convert)
	options.Convert, options.ReuseBuffers = surveying, true
	rows, err := source.ReadPlan(ctx, plan, options)
	if err != nil {
		return converter.Types{}, err
	}
	for rows.Next() { // reading is what surveys
	}
	if rows.Err() != nil {
		return converter.Types{}, rows.Err()
	}
	return outcome(ctx)
}
