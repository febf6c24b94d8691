package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromavro"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/converter/fromproto"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/base/textfile"
)

// decoderFlags are those of the key, or those of the value.
type decoderFlags struct {
	flag, prefix    string // how they are spelt
	format, message string
	schema          *string
	protoPath       []string
	protoOptions    fromproto.Options
	registry        *registry.Client
	logger          *slog.Logger
}

func (f decoderFlags) decoder() (converter.Decoder, error) {
	schemaFlag := f.prefix + "schema"
	mayHaveMessages := f.schema != nil && (f.format == "protobuf" || f.format == "registry")
	switch {
	case f.message != "" && !mayHaveMessages:
		return nil, Usagef("%smessage needs %s protobuf or registry, and %s with a .proto file or a descriptor set", f.prefix, f.flag, schemaFlag)
	case f.schema == nil:
		return f.withoutSchema()
	case plainFormats[f.format] != nil:
		return nil, Usagef("%s needs %s json, avro, protobuf or registry", schemaFlag, f.flag)
	case strings.TrimSpace(*f.schema) == "":
		return nil, Usagef("%s is empty", schemaFlag)
	}
	decoder, err := f.withSchema(schemaArgument(*f.schema))
	if err != nil {
		return nil, Usagef("%s: %w", schemaFlag, err)
	}
	return decoder, nil
}

func (f decoderFlags) withoutSchema() (converter.Decoder, error) {
	if plain := plainFormats[f.format]; plain != nil {
		return plain(), nil
	}
	switch f.format {
	case "json":
		return fromjson.Infer(fromjson.Options{Logger: f.logger}), nil
	case "registry":
		return f.registry.Decoder(), nil
	}
	return nil, Usagef("%s %s needs %sschema FILE; for records that name their schema, use %[1]s registry", f.flag, f.format, f.prefix)
}

func (f decoderFlags) withSchema(schema schemaArgument) (converter.Decoder, error) {
	switch f.format {
	case "avro":
		return parseSchema(schema, func(text string) (converter.Decoder, error) { return fromavro.New(text, fromavro.Options{}) })
	case "protobuf":
		return f.protobuf(schema)
	case "json":
		if schema.isAvro() || schema.isProtobuf() {
			return nil, fmt.Errorf("%s json takes DDL, such as: id BIGINT, tags ARRAY<STRING>", f.flag)
		}
		return parseSchema(schema, func(text string) (converter.Decoder, error) {
			dataType, err := ddl.Parse(text)
			if err != nil {
				return nil, err
			}
			return fromjson.New(dataType, fromjson.Options{Logger: f.logger})
		})
	}
	dataType, err := f.readersType(schema)
	if err != nil {
		return nil, err
	}
	return f.registry.DecoderFor(dataType)
}

func (f decoderFlags) protobuf(schema schemaArgument) (converter.Decoder, error) {
	if !schema.isFile() {
		return nil, errors.New("a Protobuf schema is a file: a .proto file or a descriptor set")
	}
	message, err := fromproto.Load(string(schema), f.message, f.protoPath...)
	if err != nil {
		return nil, err
	}
	return fromproto.New(message, f.protoOptions)
}

// readersType is the type that records of any of a registry's schemas are read into.
func (f decoderFlags) readersType(schema schemaArgument) (arrow.DataType, error) {
	switch {
	case schema.isAvro():
		return parseSchema(schema, func(text string) (arrow.DataType, error) { return fromavro.TypeOf(text) })
	case schema.isProtobuf() || f.message != "":
		decoder, err := f.protobuf(schema)
		if err != nil {
			return nil, err
		}
		return decoder.Type(), nil
	}
	return parseSchema(schema, ddl.Parse)
}

// schemaArgument is a schema's text, or the name of its file.
type schemaArgument string

// No schema ends like a file's name, so a missing file is told as that.
var likePath = regexp.MustCompile(`^[^\n]*\.\w+$|^[^\s<("]*[/\\]\S*$`)

func (s schemaArgument) isFile() bool {
	_, err := os.Stat(string(s))
	return err == nil || likePath.MatchString(string(s))
}

func (s schemaArgument) endsIn(endings ...string) bool {
	return slices.Contains(endings, strings.ToLower(filepath.Ext(string(s))))
}

func (s schemaArgument) isAvro() bool { return s.endsIn(".avsc") }

func (s schemaArgument) isProtobuf() bool {
	return s.endsIn(".proto", ".desc", ".dsc", ".pb", ".binpb", ".protoset")
}

func parseSchema[T any](schema schemaArgument, parse func(text string) (T, error)) (parsed T, err error) {
	if !schema.isFile() {
		return parse(string(schema))
	}
	text, err := textfile.ReadSchema(string(schema))
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(text); err != nil {
		return parsed, fmt.Errorf("%s: %w", schema, err)
	}
	return parsed, nil
}
