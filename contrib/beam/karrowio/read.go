package karrowio

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// readFn is the splittable DoFn. Its restriction is an [offsetrange.Range], so
// each piece carries the topic ID and epochs that reveal a loss.
type readFn struct{ Job job }

func (fn *readFn) Setup(ctx context.Context) error { return fn.Job.setup(ctx) }

func (fn *readFn) Teardown() { fn.Job.teardown() }

func (*readFn) CreateInitialRestriction(p part) offsetrange.Range { return p.Range }

func (*readFn) SplitRestriction(p part, r offsetrange.Range) []offsetrange.Range {
	return offsetrange.Split([]offsetrange.Range{r}, 0, p.PieceOffsets)
}

func (*readFn) RestrictionSize(_ part, r offsetrange.Range) float64 { return float64(r.Size()) }

func (*readFn) CreateTracker(r offsetrange.Range) *tracker { return newTracker(r) }

// ProcessElement claims each batch after reading it, as only then is its last
// offset known. If a split has fallen inside a batch, the batch is dropped and
// our side of it is read again: it may have no offset column to cut it by.
func (fn *readFn) ProcessElement(ctx context.Context, t *tracker, p part, emit func(arrow.Record), emitGap func(offsetrange.Gap)) error {
	options := fn.Job.query.Options
	options.Convert.Types = p.Types
	for rest := t.unclaimed(); rest.Size() > 0; rest = t.unclaimed() {
		claim := func(reached offsetrange.Position) bool { return t.TryClaim(reached) }
		if err := fn.Job.readUntilSplit(ctx, claim, rest, options, emit, emitGap); err != nil {
			return err
		}
	}
	return nil
}

// readUntilSplit reports rows, skipped records and gaps only once their offsets
// are claimed, or the other side of a split would report them too.
func (j *job) readUntilSplit(
	ctx context.Context, claim func(offsetrange.Position) bool, offsets offsetrange.Range, options reader.Options,
	emit func(arrow.Record), emitGap func(offsetrange.Gap),
) error {
	var skipped []*converter.BadRecordError
	onSkip := options.Convert.OnSkip
	options.Convert.OnSkip = func(bad *converter.BadRecordError) { skipped = append(skipped, bad) }
	r, err := reader.Open(ctx, j.source.Pool(), offsets, options)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := checkSchema(r, options); err != nil {
		return err
	}

	reported := map[offsetrange.Gap]bool{}
	var filtered int64
	for more := true; more; {
		reached := offsets.End()
		more = r.Next()
		if more {
			reached = r.Position()
		} else if r.Err() != nil {
			return r.Err()
		}
		if !claim(reached) {
			return nil
		}

		for _, gap := range r.Gaps() {
			passed := !more || gap.Until <= reached.Offset
			if passed && !reported[gap] {
				reported[gap] = true
				reportGap(ctx, gap, emitGap)
			}
		}
		for _, bad := range skipped {
			skippedCounter.Inc(ctx, 1)
			if onSkip != nil {
				onSkip(bad)
			}
		}
		skipped = nil
		filteredCounter.Inc(ctx, r.Filtered()-filtered)
		filtered = r.Filtered()
		if record := r.Record(); more {
			record.Retain() // for good: later transforms may keep it, and none says when it is done
			rowCounter.Inc(ctx, record.NumRows())
			emit(record)
		}
	}
	return nil
}

// checkSchema keeps one schema for all batches. Where the plan learnt no type, a
// reader surveys its own piece, and each piece might find another.
func checkSchema(r *reader.Reader, options reader.Options) error {
	planned, err := batch.Plan{}.Schema(options)
	if err == nil && !planned.Equal(r.Schema()) {
		err = fmt.Errorf("%v has keys or values of a type that planning did not see: give a schema, or raise SurveyOffsets", r.Range())
	}
	return err
}
