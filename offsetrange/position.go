package offsetrange

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Epoch is a partition's leader epoch. The zero value means unknown, which is
// not the same as Kafka's epoch 0.
type Epoch struct{ plusOne int64 }

// EpochOf converts an epoch from Kafka's protocol, where -1 means unknown.
func EpochOf(epoch int32) Epoch { return Epoch{max(int64(epoch)+1, 0)} }

// Int32 gives the epoch as Kafka's protocol writes it: -1 if unknown.
func (e Epoch) Int32() int32 { return int32(e.plusOne - 1) }

// IsZero reports whether the epoch is unknown.
func (e Epoch) IsZero() bool { return e.plusOne == 0 }

// Before reports whether both epochs are known and e is the older one.
func (e Epoch) Before(other Epoch) bool { return !e.IsZero() && e.plusOne < other.plusOne }

// String gives the epoch's number.
func (e Epoch) String() string { return strconv.Itoa(int(e.Int32())) }

// MarshalJSON writes the epoch's number.
func (e Epoch) MarshalJSON() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalJSON reads the epoch's number.
func (e *Epoch) UnmarshalJSON(data []byte) error {
	epoch := int32(-1)
	err := json.Unmarshal(data, &epoch)
	*e = EpochOf(epoch)
	return err
}

// Position is a place in a partition, with what it takes to notice later that
// the log is no longer the one that was read.
type Position struct {
	// Offset is the next offset to read.
	Offset int64 `json:"offset"`
	// Epoch is a leader epoch under which the log reached Offset. It reveals truncation.
	Epoch Epoch `json:"epoch,omitzero"`
	// TopicID reveals a re-created topic.
	TopicID TopicID `json:"topicId,omitzero"`
}

// Positions holds a position per partition. As JSON it is an object of topics,
// each an object of partitions: {"orders":{"0":{"offset":23}}}.
type Positions map[TopicPartition]Position

// Partitions lists the partitions in order.
func (p Positions) Partitions() []TopicPartition {
	return slices.SortedFunc(maps.Keys(p), TopicPartition.Compare)
}

// MarshalJSON implements [json.Marshaler].
func (p Positions) MarshalJSON() ([]byte, error) {
	topics := map[string]map[int32]Position{}
	for tp, position := range p {
		if topics[tp.Topic] == nil {
			topics[tp.Topic] = map[int32]Position{}
		}
		topics[tp.Topic][tp.Partition] = position
	}
	return json.Marshal(topics)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Positions) UnmarshalJSON(data []byte) error {
	var topics map[string]map[int32]struct {
		Position
		Offset *int64 `json:"offset"` // a missing offset must not read as 0
	}
	if err := json.Unmarshal(data, &topics); err != nil {
		return err
	}
	*p = Positions{}
	for topic, partitions := range topics {
		for partition, stored := range partitions {
			tp := TopicPartition{topic, partition}
			if err := tp.validate(); err != nil {
				return err
			}
			if stored.Offset == nil || *stored.Offset < 0 {
				return fmt.Errorf("the position of %v has no valid offset", tp)
			}
			stored.Position.Offset = *stored.Offset
			(*p)[tp] = stored.Position
		}
	}
	return nil
}
