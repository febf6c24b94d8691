package registry

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/avro"
	"github.com/karrow-go/karrow/converter/internal/jsondecode"
	"github.com/karrow-go/karrow/converter/internal/jsonschema"
	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// A schema is what an ID stands for: one writer, or a Protobuf file with one for
// each of its messages.
type schema struct {
	id   schemaID
	only *writer

	file     protoreflect.FileDescriptor
	mu       sync.Mutex
	messages map[protoreflect.FullName]*writer
}

// A writer is one layout of records, in any of the three formats.
type writer struct {
	id      schemaID
	message protoreflect.MessageDescriptor // nil unless Protobuf
	format  sr.SchemaType
	// natural is worked out on demand, since a schema that the user gave can pick
	// from one that is too wide to have a type.
	natural func() (arrow.Field, error)
	bind    func(*typed.Column, bindOptions) (appender, error)
	// checkers holds the *checker values that are not in use.
	checkers sync.Pool
}

type bindOptions struct {
	strict   bool
	warnings *jsondecode.Warnings
}

type appender interface{ Append(payload []byte) error }

// rawBytes restores the length that Confluent's serializers leave out when the
// whole Avro schema is bytes.
type rawBytes struct {
	binding *avro.Binding
	encoded []byte
}

func (r *rawBytes) Append(payload []byte) error {
	r.encoded = append(binary.AppendVarint(r.encoded[:0], int64(len(payload))), payload...)
	return r.binding.Append(r.encoded)
}

func compile(ctx context.Context, id schemaID, source sr.Schema, references []reference) (*schema, error) {
	texts, byName := make([]string, len(references)), map[string]string{}
	for i, r := range references {
		texts[i], byName[r.name] = r.text, r.text
	}
	w := &writer{id: id, format: source.Type}
	switch source.Type {
	case sr.TypeProtobuf:
		file, err := protobuf.Compile(ctx, source.Schema, byName)
		return &schema{id: id, file: file, messages: map[protoreflect.FullName]*writer{}}, err
	case sr.TypeJSON:
		w.setNatural(func() (arrow.Field, error) {
			dataType, err := jsonschema.Type(source.Schema, byName)
			return typed.Of(dataType), err
		})
		w.bind = func(column *typed.Column, options bindOptions) (appender, error) {
			return jsondecode.Bind(column, jsondecode.Options{Strict: options.strict, Warnings: options.warnings})
		}
	default:
		parsed, err := avro.Parse(source.Schema, texts...)
		if err != nil {
			return nil, err
		}
		w.setNatural(parsed.Field)
		w.bind = func(column *typed.Column, options bindOptions) (appender, error) {
			binding, err := parsed.Bind(column, options.strict)
			if parsed.IsBytes() {
				return &rawBytes{binding: binding}, err
			}
			return binding, err
		}
	}
	return &schema{id: id, only: w}, nil
}

// message returns the writer that Protobuf's message indexes select.
func (s *schema) message(indexes []byte) (*writer, error) {
	descriptor, err := protobuf.MessageAt(s.file, indexes)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s.id, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.messages[descriptor.FullName()]
	if w == nil {
		w = &writer{id: s.id, message: descriptor, format: sr.TypeProtobuf}
		w.setNatural(func() (arrow.Field, error) {
			dataType, err := protobuf.Type(descriptor, protobuf.Options{})
			return typed.Of(dataType), err
		})
		w.bind = func(column *typed.Column, options bindOptions) (appender, error) {
			useWritersNames(column)
			return protobuf.Bind(descriptor, column, options.strict), nil
		}
		s.messages[descriptor.FullName()] = w
	}
	return w, nil
}

// useWritersNames lets Protobuf, which matches by name, find the columns that a
// merger has renamed. The names in the column's type stay as they are.
func useWritersNames(column *typed.Column) {
	taken := map[string]bool{}
	for _, child := range column.Children {
		if source := typed.Source(child.Field); !taken[source] { // branches of an Avro union may share one
			child.Field.Name, taken[source] = source, true
		}
		useWritersNames(child)
	}
}

func (w *writer) setNatural(natural func() (arrow.Field, error)) {
	w.natural = sync.OnceValues(func() (arrow.Field, error) {
		field, err := natural()
		return field, unusable(w.id, err)
	})
}

func unusable(id schemaID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v from the registry cannot be used: %w", id, err)
}

// compare orders writers from the oldest.
func (w *writer) compare(other *writer) int {
	if w.message == nil || other.message == nil {
		return w.id.compare(other.id)
	}
	return cmp.Or(w.id.compare(other.id), cmp.Compare(w.message.FullName(), other.message.FullName()))
}

// A checker decodes records into their writer's own type.
type checker struct {
	column *typed.Column
	appender
}

// check returns what is wrong with a record under its own schema, or nil. Garbage
// that begins with a real ID must not bring that schema's fields into the type.
func (w *writer) check(ctx context.Context, payload []byte) (*converter.Reject, error) {
	c, ok := w.checkers.Get().(*checker)
	if !ok {
		field, err := w.natural()
		if err != nil {
			return nil, err
		}
		c = new(checker)
		c.column, err = typed.New(field.Type)
		if err == nil {
			c.appender, err = w.bind(c.column, bindOptions{})
		}
		if err != nil {
			return nil, unusable(w.id, err)
		}
	}
	defer w.checkers.Put(c)
	column, rejects, err := c.column.Decode(ctx, converter.Input{Data: oneRow}, func(int, []byte) error { return c.Append(payload) })
	if err != nil {
		return nil, err
	}
	column.Release()
	if len(rejects) == 0 {
		return nil, nil
	}
	return &rejects[0], nil
}

var oneRow = func() *array.Binary {
	builder := array.NewBinaryBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.Binary)
	builder.AppendEmptyValue()
	return builder.NewBinaryArray()
}()
