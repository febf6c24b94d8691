package offsetrange

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

const maxTopicLength = 249

// ValidateTopic applies Kafka's rules for topic names.
func ValidateTopic(name string) error {
	switch {
	case name == "":
		return invalid.Errorf("topic name is empty")
	case name == "." || name == "..":
		return invalid.Errorf("topic name %q is not allowed", name)
	case len(name) > maxTopicLength:
		return invalid.Errorf("topic name %.20q... is %d characters long; the limit is %d", name, len(name), maxTopicLength)
	}
	for _, r := range name {
		legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
		if !legal {
			return invalid.Errorf("topic name %q contains %q; only ASCII letters, digits, '.', '_' and '-' are allowed", name, r)
		}
	}
	return nil
}

// TopicPartition names one partition of a topic.
type TopicPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// String gives Kafka's usual form, such as "orders-0".
func (tp TopicPartition) String() string {
	return tp.Topic + "-" + strconv.Itoa(int(tp.Partition))
}

// Compare orders by topic, then by partition.
func (tp TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(strings.Compare(tp.Topic, other.Topic), cmp.Compare(tp.Partition, other.Partition))
}

func (tp TopicPartition) validate() error {
	if tp.Partition < 0 {
		return invalid.Errorf("partition %d of topic %q is negative", tp.Partition, tp.Topic)
	}
	return ValidateTopic(tp.Topic)
}

// TopicID tells a topic from an earlier one of the same name. The zero value
// means unknown: brokers before Kafka 2.8 have no topic IDs.
type TopicID [16]byte

// IsZero reports whether the ID is unknown.
func (id TopicID) IsZero() bool { return id == TopicID{} }

// String gives the ID as Kafka's tools print it.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id TopicID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *TopicID) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.DecodeString(string(text))
	if err != nil || len(raw) != len(id) {
		return fmt.Errorf("%.40q is not a topic ID", text)
	}
	*id = TopicID(raw)
	return nil
}
