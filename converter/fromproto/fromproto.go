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
	"github.com/karrow-go/karrow/converter/internal/cdc"
	"github.com/karrow-go/karrow/converter/internal/logical"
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
	// ConnectTypes makes dates, times and decimals of the messages that Kafka Connect writes them as.
	ConnectTypes bool
	// Logger is warned of records that decode, but seem to be no such message. The default is the source's.
	Logger *slog.Logger

	_ [0]func() // not comparable, so that any field can be added
}

// New returns a decoder for a message type, from [Load] or from generated code:
// new(pb.Order).ProtoReflect().Descriptor().
func New(message protoreflect.MessageDescriptor, options Options) (converter.Decoder, error) {
	if message == nil {
		return nil, invalid.Errorf("no Protobuf message type is given")
	}
	dataType, err := protobuf.Type(message, options.ofType())
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	f := &format{message: message, warnings: typed.Warnings{Logger: options.Logger}}
	f.changes.New = func(placeholder string, into arrow.DataType) (_ converter.Decoder, err error) {
		if into == nil {
			if into, err = protobuf.ChangesType(message, options.ofType()); err != nil {
				return nil, invalid.Errorf("%w", err)
			}
		}
		return f.decoder(into, false, func(column *typed.Column, options protobuf.BindOptions) (cdc.Appender, error) {
			return protobuf.BindChanges(message, column, options, placeholder)
		})
	}
	advises := !options.ConnectTypes && protobuf.HasConnectTypes(message)
	return f.decoder(dataType, advises, func(column *typed.Column, options protobuf.BindOptions) (cdc.Appender, error) {
		return protobuf.Bind(message, column, options), nil
	})
}

func (o Options) ofType() protobuf.Options {
	return protobuf.Options{Recursion: o.Recursion, Micros: o.Micros, ConnectTypes: o.ConnectTypes}
}

// A format is what a decoder shares with those of its change events.
type format struct {
	message  protoreflect.MessageDescriptor
	warnings typed.Warnings
	changes  typed.Changes
}

type binder func(*typed.Column, protobuf.BindOptions) (cdc.Appender, error)

func (f *format) decoder(dataType arrow.DataType, advises bool, newBinding binder) (converter.Decoder, error) {
	bind := func(column *typed.Column) (typed.Binding, error) {
		var doubt func(string)
		binding, err := newBinding(column, protobuf.BindOptions{Doubt: func(warning string) { doubt(warning) }})
		appendRow := func(_ int, payload []byte) error { return binding.Append(payload) }
		return func(ctx context.Context, _ converter.Input) typed.AppendRow {
			doubt = func(warning string) { f.warnings.Warn(ctx, warning) }
			if advises {
				doubt(logical.Advice)
			}
			return appendRow
		}, err
	}
	name := string(f.message.FullName())
	decoder, err := typed.NewDecoder(typed.Codec{Name: "protobuf " + name, Bind: bind, Changes: &f.changes}, dataType, need.Fields{})
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	return typed.Typer{Decoder: decoder, NameRow: func(int, []byte) (string, error) { return name, nil }}, nil
}

// FieldOf makes a reader's schema of a message, for the registry's decoder. It has the
// message's full name, and the numbers by which other versions' fields are matched.
func FieldOf(message protoreflect.MessageDescriptor, options Options) (arrow.Field, error) {
	if message == nil {
		return arrow.Field{}, invalid.Errorf("no Protobuf message type is given")
	}
	numbered := options.ofType()
	numbered.Numbered = true
	dataType, err := protobuf.Type(message, numbered)
	if err != nil {
		return arrow.Field{}, invalid.Errorf("%w", err)
	}
	return arrow.Field{Name: string(message.FullName()), Type: dataType, Nullable: true}, nil
}
