// Package fromproto decodes unframed Protobuf messages into typed columns.
// Records with Confluent's framing need package registry instead.
//
//	message, err := fromproto.Load("order.proto", "shop.Order")
//	decoder, err := fromproto.New(message, fromproto.Options{})
//
// docs/protobuf.md lists the column types.
package fromproto

import (
	"context"
	"log/slog"

	"github.com/apache/arrow/go/v17/arrow"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/need"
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
	// Logger is warned of records that decode, but seem to be no such message. The default is slog's.
	Logger *slog.Logger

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
	warnings := &typed.Warnings{Logger: options.Logger}
	bind := func(column *typed.Column) (typed.Binding, error) {
		var doubt func(string)
		binding := protobuf.Bind(message, column, protobuf.BindOptions{Doubt: func(warning string) { doubt(warning) }})
		appendRow := func(_ int, payload []byte) error { return binding.Append(payload) }
		return func(ctx context.Context, _ converter.Input) typed.AppendRow {
			doubt = func(warning string) { warnings.Warn(ctx, warning) }
			return appendRow
		}, nil
	}
	decoder, err := typed.NewDecoder(typed.Codec{Name: "protobuf " + string(message.FullName()), Bind: bind}, dataType, need.Fields{})
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	return typed.Typer{Decoder: decoder, NameRow: func(int, []byte) (string, error) { return string(message.FullName()), nil }}, nil
}

// FieldOf makes a reader's schema of a message, for the registry's decoder. It has the
// message's full name, and the numbers by which other versions' fields are matched.
func FieldOf(message protoreflect.MessageDescriptor, options Options) (arrow.Field, error) {
	if message == nil {
		return arrow.Field{}, invalid.Errorf("no Protobuf message type is given")
	}
	dataType, err := protobuf.Type(message, protobuf.Options{Recursion: options.Recursion, Micros: options.Micros, Numbered: true})
	if err != nil {
		return arrow.Field{}, invalid.Errorf("%w", err)
	}
	return arrow.Field{Name: string(message.FullName()), Type: dataType, Nullable: true}, nil
}
