package registry

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"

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
	// name is that of a Protobuf message, or a JSON Schema's title.
	name string
	// natural is worked out on demand, since a schema that the user gave can pick
	// from one that is too wide to have a type.
	natural func() (arrow.Field, error)
	avro    *avro.Schema // nil unless Avro
}

type appender = avro.Appender

// A target is a column that any writer can be bound to.
type target struct {
	column   *typed.Column
	options  jsondecode.Options // whose Strict holds for every format
	versions *avro.Versions
	json     appender // which is the same for every writer
}

func (t *target) bind(w *writer) (_ appender, err error) {
	switch w.format {
	case sr.TypeProtobuf:
		useWritersNames(t.column)
		return protobuf.Bind(w.message, t.column, t.options.Strict), nil
	case sr.TypeJSON:
		if t.json == nil {
			binding, err := jsondecode.Bind(t.column, t.options)
			if err != nil {
				return nil, err
			}
			t.json = binding
		}
		return t.json, nil
	}
	if t.versions == nil {
		t.versions = avro.NewVersions(t.column, t.options.Strict)
	}
	binding, err := t.versions.Bind(w.avro)
	if w.avro.IsBytes() {
		return &rawBytes{binding: binding}, err
	}
	return binding, err
}

// rawBytes restores the length that Confluent's serializers leave out when the
// whole Avro schema is bytes.
type rawBytes struct {
	binding appender
	encoded []byte
}

func (r *rawBytes) Append(payload []byte) error {
	r.encoded = append(binary.AppendVarint(r.encoded[:0], int64(len(payload))), payload...)
	return r.binding.Append(r.encoded)
}

func compile(ctx context.Context, parser *avro.Parser, id schemaID, source sr.Schema, references []reference) (*schema, error) {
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
		w.name = jsonschema.Title(source.Schema)
		w.setNatural(func() (arrow.Field, error) {
			dataType, err := jsonschema.Type(source.Schema, byName)
			return typed.Of(dataType), err
		})
	default:
		parsed, err := parser.Parse(source.Schema, texts...)
		if err != nil {
			return nil, err
		}
		w.setNatural(parsed.Field)
		w.avro = parsed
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
		w = &writer{id: s.id, message: descriptor, name: string(descriptor.FullName()), format: sr.TypeProtobuf}
		w.setNatural(func() (arrow.Field, error) {
			dataType, err := protobuf.Type(descriptor, protobuf.Options{})
			return typed.Of(dataType), err
		})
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

// extends reports whether w only adds fields to an older writer.
func (w *writer) extends(older *writer) bool {
	return w.avro != nil && older.avro != nil && w.avro.Extends(older.avro)
}
