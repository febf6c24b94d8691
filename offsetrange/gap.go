package offsetrange

import "fmt"

// Cause says why offsets cannot be read.
type Cause string

// The causes of a [Gap].
const (
	RecordsDeleted   Cause = "records-deleted"   // by retention or DeleteRecords
	PastLogEnd       Cause = "past-log-end"      // the log is shorter than the range
	TopicReplaced    Cause = "topic-replaced"    // deleted, and created again under the same name
	PartitionDeleted Cause = "partition-deleted" // the topic or partition is gone
	LogTruncated     Cause = "log-truncated"     // a new leader discarded the log's tail
	Deselected       Cause = "deselected"        // a stream was restarted without a partition that it had read
	Compacted        Cause = "compacted"         // compaction took records that a plan had chosen
)

var causeText = map[Cause]string{
	RecordsDeleted:   "they were removed by retention or DeleteRecords",
	PastLogEnd:       "they are past the end of the log",
	TopicReplaced:    "the topic was deleted and created again",
	PartitionDeleted: "the partition no longer exists",
	LogTruncated:     "the log was truncated after a change of leader",
	Deselected:       "the stream no longer selects the partition",
	Compacted:        "they held the latest records of their keys, and were compacted away after planning",
}

// Gap is the offsets [From, Until) of a partition that Kafka no longer holds.
// Offsets that compaction or transactions leave unused are not gaps, unless
// they are in a range's [Subset].
//
// Until is [Latest] where nobody can know how far the lost log went. A
// [LogTruncated] gap may include offsets that were already delivered.
type Gap struct {
	TopicPartition
	From  int64 `json:"from"`
	Until int64 `json:"until"`
	Cause Cause `json:"cause"`
}

// String names the partition, the offsets and the cause.
func (g Gap) String() string {
	if g.Until == Latest {
		return fmt.Sprintf("%v: any offsets from %d on are missing: %s", g.TopicPartition, g.From, causeText[g.Cause])
	}
	return fmt.Sprintf("%v: offsets [%d, %d) are missing: %s", g.TopicPartition, g.From, g.Until, causeText[g.Cause])
}

// DataLossError reports a gap where data loss is not allowed.
type DataLossError struct{ Gap }

func (e *DataLossError) Error() string { return "data loss in " + e.String() }
