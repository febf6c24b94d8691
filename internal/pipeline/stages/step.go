package stages

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// Step is a partition's progress over [From, Until).
type Step struct {
	Partition   offsetrange.TopicPartition
	From, Until offsetrange.Position
	// Offsets is how many of the planned offsets that settles, lost ones too.
	Offsets int64
	// Record is owned by the step. It is nil if the offsets gave no rows.
	Record arrow.Record
	Gaps   []offsetrange.Gap
	// Claim is for the large records of earlier steps. A step that has one has nothing else.
	Claim *session.Claim
	// Skipped is the records that [converter.Skip] left out, in order.
	Skipped []*converter.BadRecordError
	// Bad counts the records that were skipped, kept as bad, or failed the batch.
	Bad int
	// Err is what comes after Until.
	Err error
	// Ahead is what the stages make of this step, if they have been run already. The step owns it.
	Ahead *Step
}

func (s *Step) fail(err error) {
	s.Err = err
	if bad, ok := errors.AsType[*converter.BadRecordError](err); ok {
		s.Offsets -= s.Until.Offset - bad.Offset
		s.Until.Offset = bad.Offset
		return
	}
	s.Until, s.Offsets, s.Skipped = s.From, 0, nil
}

// Report tells the counters and the caller, whose onSkip may be nil, of the bad records.
func (s Step) Report(to *session.Session, onSkip func(*converter.BadRecordError)) {
	to.CountBadRecords(s.Partition.Topic, s.Bad)
	if onSkip == nil {
		return
	}
	for _, bad := range s.Skipped {
		onSkip(bad)
	}
}

// DropAhead has the stages run again.
func (s *Step) DropAhead() {
	if s.Ahead != nil {
		s.Ahead.Release()
		s.Ahead = nil
	}
}

// Release frees the batch. It can be repeated.
func (s *Step) Release() {
	s.DropAhead()
	if s.Record != nil {
		s.Record.Release()
		s.Record = nil
	}
	if s.Claim != nil {
		s.Claim.Release()
	}
}
