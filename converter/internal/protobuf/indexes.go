package protobuf

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/internal/base/discreet"
)

var errBadIndexes = discreet.New("the Protobuf message indexes are cut short or invalid")

// SplitIndexes splits what follows a Confluent schema ID into the message
// indexes, still encoded so that they can be a map's key, and the message.
func SplitIndexes(data []byte) (indexes, message []byte, err error) {
	count, at := binary.Varint(data)
	if at <= 0 || count < 0 {
		return nil, nil, errBadIndexes
	}
	for range count {
		index, size := binary.Varint(data[at:])
		if size <= 0 || index < 0 {
			return nil, nil, errBadIndexes
		}
		at += size
	}
	return data[:at], data[at:], nil
}

// MessageAt returns the message that indexes from [SplitIndexes] select. No
// indexes select the file's first message.
func MessageAt(file protoreflect.FileDescriptor, indexes []byte) (protoreflect.MessageDescriptor, error) {
	count, at := binary.Varint(indexes)
	var message protoreflect.MessageDescriptor
	choices, parent := file.Messages(), "the schema"
	for range max(count, 1) {
		index, size := binary.Varint(indexes[at:])
		at += size
		if index >= int64(choices.Len()) || choices.Get(int(index)).IsMapEntry() {
			return nil, fmt.Errorf("%s has no message at index %d", parent, index)
		}
		message = choices.Get(int(index))
		choices, parent = message.Messages(), string(message.FullName())
	}
	return message, nil
}
