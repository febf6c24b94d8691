// Package fromproto decodes unframed Protobuf messages into typed columns.
// Records with Confluent's framing need package registry instead.
//
//	message, err := fromproto.Load("order.proto", "shop.Order")
//	decoder, err := fromproto.New(message, fromproto.Options{})
//
// docs/protobuf.md lists the column types.
package fromproto

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

// Options adjusts the column types. The zero value loses nothing.
type Options struct {
	// Recursion is how many recursive fields a column's path may follow. The next
	// one is a binary column that holds the encoded message. The default is 3;
	// a negative number follows none.
	Recursion int
	// Micros reads Timestamps as microseconds, which hold the years 1 to 9999 but
	// drop finer digits. The default, nanoseconds, holds the years 1678 to 2261.
	Micros bool

	_ [0]func() // not comparable, so that any field can be added
}

// New returns a decoder for a message type, from [Load] or from generated code:
// new(pb.Order).ProtoReflect().Descriptor().
func New(message protoreflect.MessageDescriptor, options Options) (converter.Decoder, error) {
	if message == nil {
		return nil, invalid.Errorf("no Protobuf message type is given")
	}
	dataType, err := protobuf.Type(message, protobuf.Options{Recursion: options.Recursion, Micros: options.Micros})
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	workers := typed.NewWorkers(dataType, func(column *typed.Column) (typed.AppendRow, error) {
		binding := protobuf.Bind(message, column, false)
		return func(_ int, payload []byte) error { return binding.Append(payload) }, nil
	})
	return &decoder{workers, message}, nil
}

type decoder struct {
	*typed.Workers
	message protoreflect.MessageDescriptor
}

func (d *decoder) Name() string { return "protobuf " + string(d.message.FullName()) }
