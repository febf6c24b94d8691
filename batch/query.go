package batch

import (
	"cmp"
	"math"
	"time"

	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// AnyLateness is a query's Lateness that looks at the log to its end.
const AnyLateness time.Duration = math.MaxInt64

// Query says what to read, and how.
type Query struct {
	Topics offsetrange.Selection
	// From and Until (exclusive) default to earliest and latest.
	From, Until offsetrange.Bound

	// ExactTime keeps only the rows stamped inside the window that time bounds
	// give. Without it a window is a range of offsets, which also holds whatever
	// was stamped out of order.
	ExactTime bool
	// Lateness is how far past the window's end ExactTime looks for such rows, or
	// [AnyLateness]. A stray stamp or a fast clock does not cut that short.
	Lateness time.Duration
	// NoWait plans at once where an open transaction holds a time back. The range
	// then ends before it, and only [Plan.OpenTransactions] says so.
	NoWait bool

	// LatestPerKey keeps the last record of each key in each partition's range, unless
	// that is a tombstone. Planning reads the ranges to choose them, and the others are
	// never decoded. It refuses a record without a key, and needs a bounded read.
	LatestPerKey bool

	// MinPartitions and MaxRecordsPerPartition cut a plan into more ranges, as in
	// Spark, for engines that spread them over workers. See [offsetrange.Split].
	MinPartitions          int
	MaxRecordsPerPartition int64

	// SurveyOffsets lets a bounded read learn its types from only this many offsets
	// of each partition. A field that first appears later then stops the read with
	// a [converter.NewFieldError]. Default: all.
	SurveyOffsets int64

	reader.Options
}

// Validate reports what is wrong with the query, without asking a broker.
func (q Query) Validate() error {
	_, convertErr := stages.New(q.Convert)
	lastRecords, _ := planning.LastRecords(q.From)
	_, endsAtLast := planning.LastRecords(q.Until)
	switch {
	case lastRecords < 0:
		return invalid.Errorf("the number of last records must not be negative")
	case endsAtLast:
		return invalid.Errorf("the last records are a start, not an end")
	case q.MinPartitions < 0 || q.MaxRecordsPerPartition < 0:
		return invalid.Errorf("minPartitions and maxRecordsPerPartition must not be negative")
	case q.Lateness < 0:
		return invalid.Errorf("the lateness must not be negative")
	case q.Lateness > 0 && !q.ExactTime:
		return invalid.Errorf("a lateness needs exact time")
	}
	from, hasFrom := q.From.Time()
	if until, hasUntil := q.Until.Time(); hasFrom && hasUntil && from.After(until) {
		return invalid.Errorf("the start, %s, is after the end, %s", from.Format(time.RFC3339Nano), until.Format(time.RFC3339Nano))
	}
	return cmp.Or(q.Topics.Validate(), q.Options.Validate(), convertErr)
}
