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

// messages are the file's own or, if it has none, those of the one that it imports publicly.
func (f *File) messages() protoreflect.MessageDescriptors {
	file := f.FileDescriptor
	for file.Messages().Len() == 0 {
		public := publicImport(file)
		if public == nil {
			break
		}
		file = public
	}
	return file.Messages()
}

// publicImport is the first file that another imports publicly, or nil.
func publicImport(file protoreflect.FileDescriptor) protoreflect.FileDescriptor {
	for i := range file.Imports().Len() {
		if imported := file.Imports().Get(i); imported.IsPublic {
			return imported.FileDescriptor
		}
	}
	return nil
}

// TopLevel lists the messages that are within no other.
func (f *File) TopLevel() []protoreflect.MessageDescriptor { return f.speltOut(f.messages()) }

func (f *File) speltOut(messages protoreflect.MessageDescriptors) (list []protoreflect.MessageDescriptor) {
	for i := range messages.Len() {
		if message := messages.Get(i); !f.implied[message.FullName()] {
			list = append(list, message)
		}
	}
	return list
}

// MessageAt returns the message that indexes from [SplitIndexes] select. No indexes select
// the first. As in Confluent's Java, they count the messages that the schema spells out.
func (f *File) MessageAt(indexes []byte) (protoreflect.MessageDescriptor, error) {
	count, at := binary.Varint(indexes)
	var message protoreflect.MessageDescriptor
	choices, parent := f.TopLevel(), "the schema"
	for range max(count, 1) {
		index, size := binary.Varint(indexes[at:])
		at += size
		if index >= int64(len(choices)) || choices[index].IsMapEntry() {
			return nil, fmt.Errorf("%s has no message at index %d", parent, index)
		}
		message = choices[index]
		choices, parent = f.speltOut(message.Messages()), string(message.FullName())
	}
	return message, nil
}

// AllMessages lists all of them, level by level.
func (f *File) AllMessages() (all []protoreflect.MessageDescriptor) {
	add := func(messages protoreflect.MessageDescriptors) {
		for i := range messages.Len() {
			all = append(all, messages.Get(i))
		}
	}
	add(f.messages())
	for i := 0; i < len(all); i++ { //nolint:intrange // all grows
		add(all[i].Messages())
	}
	return all
}
