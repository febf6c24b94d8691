package offsetrange

import (
	"cmp"
	"fmt"
	"time"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

// Placeholders for a range's ends, which opening a reader resolves. They are
// the numbers that Kafka and Spark use.
const (
	Earliest int64 = -2
	Latest   int64 = -1
)

// Range is the offsets [From, Until) of one partition. It is plain data: print
// it, store it or send it to another process.
type Range struct {
	TopicPartition
	From  int64 `json:"from"`  // an offset, or Earliest
	Until int64 `json:"until"` // an offset, or Latest

	// The rest is optional, and filled in by planning. With the ID and epochs a
	// reader notices that the topic was re-created or its log truncated.
	TopicID    TopicID `json:"topicId,omitzero"`
	FromEpoch  Epoch   `json:"fromEpoch,omitzero"`
	UntilEpoch Epoch   `json:"untilEpoch,omitzero"`
	// Window keeps only the records stamped inside it.
	Window TimeWindow `json:"window,omitzero"`
	// Only keeps the records at these offsets. If one is gone, that is a [Gap].
	Only Subset `json:"only,omitzero"`
}

// TimeWindow is the times [From, Until). A zero time leaves that side open.
type TimeWindow struct {
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// IsZero reports whether both sides are open.
func (w TimeWindow) IsZero() bool { return w.From.IsZero() && w.Until.IsZero() }

// Between gives the range of a partition from one position to another.
func Between(tp TopicPartition, from, until Position) Range {
	return Range{
		TopicPartition: tp, From: from.Offset, Until: until.Offset,
		TopicID: cmp.Or(from.TopicID, until.TopicID), FromEpoch: from.Epoch, UntilEpoch: until.Epoch,
	}
}

// Start is the position before the range's first offset.
func (r Range) Start() Position { return Position{r.From, r.FromEpoch, r.TopicID} }

// End is the position after the range's last offset.
func (r Range) End() Position { return Position{r.Until, r.UntilEpoch, r.TopicID} }

// Resolved reports whether both ends are offsets rather than placeholders.
func (r Range) Resolved() bool { return r.From >= 0 && r.Until >= 0 }

// Size counts offsets, which is at least the number of records. It is 0 for a
// range that is not resolved.
func (r Range) Size() int64 {
	if !r.Resolved() {
		return 0
	}
	return max(r.Until-r.From, 0)
}

// Validate checks the topic name and both ends.
func (r Range) Validate() error {
	switch {
	case r.From < 0 && r.From != Earliest:
		return invalid.Errorf("%v: a range starts at an offset or at earliest (-2)", r)
	case r.Until < 0 && r.Until != Latest:
		return invalid.Errorf("%v: a range ends at an offset or at latest (-1)", r)
	case r.Resolved() && r.From > r.Until:
		return invalid.Errorf("%v: the start is after the end", r)
	}
	return r.validate()
}

// String gives a form such as "orders-0 [10, 50)".
func (r Range) String() string {
	return fmt.Sprintf("%v [%s, %s)", r.TopicPartition, offsetName(r.From), offsetName(r.Until))
}

func offsetName(offset int64) string {
	switch offset {
	case Earliest:
		return "earliest"
	case Latest:
		return "latest"
	}
	return fmt.Sprint(offset)
}
