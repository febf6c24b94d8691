package batch

import (
	"fmt"
	"time"

	"github.com/karrow-go/karrow/offsetrange"
)

// This file has the ways in which a plan may hold less than its query asked for.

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

// ExpiredStart says that a partition has lost its records before Offset, and has
// none left that is older than the start's time. So some may have been wanted:
// Kafka cannot say how they were stamped.
type ExpiredStart struct {
	offsetrange.TopicPartition
	Offset int64 `json:"offset"`
	// Oldest is the stamp of the first record that is left; zero if there is none.
	Oldest time.Time `json:"oldest,omitzero"`
}

// String names the partition and the oldest surviving time.
func (e ExpiredStart) String() string {
	left := "no record is left"
	if !e.Oldest.IsZero() {
		left = "the oldest that is left is stamped " + stampText(e.Oldest)
	}
	return fmt.Sprintf("%v: retention has passed the start: the records before offset %d are gone, and %s", e.TopicPartition, e.Offset, left)
}

// StrayStamp says that a window ends at a record whose stamp is over a minute ahead
// of our clock, or of a record behind it that is stamped before the window's end.
// Such records are left to later windows; [Query.ExactTime] reads on past it.
type StrayStamp struct {
	offsetrange.TopicPartition
	Offset int64     `json:"offset"`
	Stamp  time.Time `json:"stamp"`
	// Behind is the stamp of that other record; zero if none was seen.
	Behind time.Time `json:"behind,omitzero"`
}

// String names the partition, the offset and the stamps.
func (s StrayStamp) String() string {
	doubt := "in the future"
	if !s.Behind.IsZero() {
		doubt = "though a record behind it is stamped " + stampText(s.Behind)
	}
	return fmt.Sprintf("%v: the window ends at offset %d, which is stamped %s, %s", s.TopicPartition, s.Offset, stampText(s.Stamp), doubt)
}

func stampText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
