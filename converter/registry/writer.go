package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter/internal/avro"
	"github.com/karrow-go/karrow/converter/internal/cdc"
	"github.com/karrow-go/karrow/converter/internal/jsondecode"
	"github.com/karrow-go/karrow/converter/internal/jsonschema"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

// A schema is what an ID stands for: one writer, or a Protobuf file with one for
// each of its messages.
type schema struct {
	origin
	only *writer
	// err says why it cannot be used, and so is the fault of each of its records.
	err     error
	ignored []string

	file     *protobuf.File
	mu       sync.Mutex
	messages map[protoreflect.FullName]*writer
}

// A writer is one layout of records, in any of the three formats.
type writer struct {
	id      origin
	message protoreflect.MessageDescriptor // nil unless Protobuf
	format  string
	// name is that of a Protobuf message, or a JSON Schema's title.
	name string
	// natural is worked out on demand, since a schema that the user gave can pick
	// from one that is too wide to have a type.
	natural func() (arrow.Field, error)
	avro    *avro.Schema // nil unless Avro
	// written is a JSON Schema's type, with the marks of package logical.
	written arrow.Field

	// These are for change events. If flatten is set, the schema above is that of what it makes.
	placeholder string
	flatten     func() cdc.Flatten
	refusal     error
}

type appender = avro.Appender

// A target is a column that any writer can be bound to.
type target struct {
	column   *typed.Column
	options  jsondecode.Options // whose Strict holds for every format
	protobuf protobuf.BindOptions
	// hasLengths is false where, as in Confluent's framing, a schema of only bytes is written without one.
	hasLengths bool
	versions   *avro.Versions
	json       appender // which is the same for every writer without logical types
}

func (t *target) bind(w *writer) (appender, error) {
	binding, err := t.bindFlat(w)
	if err != nil || w.flatten == nil {
		return binding, err
	}
	return w.flatten().Into(binding), nil
}

func (t *target) bindFlat(w *writer) (_ appender, err error) {
	switch w.format {
	case formatProtobuf:
		options := t.protobuf
		options.RecordType = cmp.Or(options.RecordType, w.name)
		if w.placeholder != "" {
			return protobuf.BindChanges(w.message, t.column, options, w.placeholder)
		}
		return protobuf.Bind(w.message, t.column, options), nil
	case formatJSON:
		if logical.HasMarks(w.written) {
			options := t.options
			options.Written = &w.written
			return jsondecode.Bind(t.column, options)
		}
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
	if w.avro.IsBytes() && !t.hasLengths {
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

func compile(ctx context.Context, parser *avro.Parser, id origin, root source, references []reference) *schema {
	texts, byName := make([]string, len(references)), map[string]string{}
	for i, r := range references {
		texts[i], byName[r.name] = r.text, r.text
	}
	s, w := &schema{origin: id}, &writer{id: id, format: root.format}
	var err error
	switch root.format {
	case formatProtobuf:
		s.file, err = protobuf.Compile(ctx, root.text, byName)
		if err == nil {
			s.messages, s.ignored = map[protoreflect.FullName]*writer{}, s.file.Ignored
		}
	case formatJSON:
		written, ignored, unmapped := jsonschema.Read(root.text, byName) // A given type needs none of it.
		s.only, s.ignored, w.name, w.written = w, ignored, jsonschema.Title(root.text), written
		w.setNatural(func() (arrow.Field, error) { return jsonschema.Natural(written, false), unmapped })
	case formatAvro:
		w.avro, err = parser.Parse(root.text, texts...)
		if err == nil {
			s.only, s.ignored = w, w.avro.Ignored
			w.setNatural(w.avro.Field)
		}
	default:
		err = fmt.Errorf("its type %.40q is none of AVRO, PROTOBUF and JSON", root.format)
	}
	s.err = unusable(id, err)
	return s
}

// A messageFinder reads the part of a framing that selects a Protobuf message.
type messageFinder func(file *protobuf.File, selector []byte) (protoreflect.MessageDescriptor, error)

func (s *schema) message(selector []byte, find messageFinder) (*writer, error) {
	descriptor, err := find(s.file, selector)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s.schemaID, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.messages[descriptor.FullName()]
	if w == nil {
		w = &writer{id: s.origin, message: descriptor, name: string(descriptor.FullName()), format: formatProtobuf}
		w.setNatural(func() (arrow.Field, error) {
			dataType, err := protobuf.Type(descriptor, protobuf.Options{Numbered: true})
			return typed.Of(dataType), err
		})
		s.messages[descriptor.FullName()] = w
	}
	return w, nil
}

func (w *writer) setNatural(natural func() (arrow.Field, error)) {
	w.natural = sync.OnceValues(func() (arrow.Field, error) {
		field, err := natural()
		return field, unusable(w.id, err)
	})
}

func unusable(id origin, err error) error {
	if err == nil {
		return nil
	}
	return discreet.New(fmt.Sprintf("%v from the registry cannot be used: %v", id.schemaID, err))
}

// fieldNames has no types, and nothing for a JSON Schema, whose records may have any fields.
func (w *writer) fieldNames() (fields []arrow.Field) {
	if w.avro != nil {
		return w.avro.FieldNames()
	}
	for i := 0; w.message != nil && w.placeholder == "" && i < w.message.Fields().Len(); i++ {
		fields = append(fields, arrow.Field{Name: string(w.message.Fields().Get(i).Name())})
	}
	return fields
}

// compare orders writers from the oldest.
func (w *writer) compare(other *writer) int {
	return cmp.Or(w.id.compare(other.id.schemaID), bytes.Compare(w.id.digest[:], other.id.digest[:]), cmp.Compare(w.name, other.name))
}

// extends reports whether w only adds fields to an older writer.
func (w *writer) extends(older *writer) bool {
	return w.avro != nil && older.avro != nil && w.avro.Extends(older.avro)
}
