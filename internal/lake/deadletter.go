package lake

import (
	"unicode/utf8"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// deadLetter is a line of a dead-letter file. Its bytes are in base64, or null.
type deadLetter struct {
	offsetrange.TopicPartition
	Offset    int64              `json:"offset"`
	Timestamp *int64             `json:"timestampMs"`
	Reason    string             `json:"reason"`
	Key       []byte             `json:"key"`
	Value     []byte             `json:"value"`
	Headers   []deadLetterHeader `json:"headers"`
	// Withheld tells a record that is left out from a tombstone.
	Withheld bool `json:"withheld,omitempty"`
}

type deadLetterHeader struct {
	Key string `json:"key"`
	// RawKey is set if the key is not UTF-8, which JSON cannot hold.
	RawKey []byte `json:"rawKey,omitempty"`
	Value  []byte `json:"value"`
}

func deadLetterOf(bad *converter.BadRecordError) deadLetter {
	letter := deadLetter{
		TopicPartition: offsetrange.TopicPartition{Topic: bad.Topic, Partition: bad.Partition},
		Offset:         bad.Offset, Reason: bad.Reason(), Withheld: bad.Withheld,
		Key: bad.Key, Value: bad.Value, Headers: make([]deadLetterHeader, len(bad.Headers)),
	}
	if !bad.Timestamp.IsZero() {
		letter.Timestamp = new(bad.Timestamp.UnixMilli())
	}
	for i, header := range bad.Headers {
		letter.Headers[i] = deadLetterHeader{Key: header.Key, Value: header.Value}
		if !utf8.ValidString(header.Key) {
			letter.Headers[i].RawKey = []byte(header.Key)
		}
	}
	return letter
}
