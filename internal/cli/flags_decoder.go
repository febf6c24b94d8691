package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"google.golang.org/protobuf/reflect/protoreflect"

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
	schemas         []string
	protoPath       []string
	protoOptions    fromproto.Options
	connectTypes    bool
	// mixed says that records of several types are expected.
	mixed    bool
	registry *registry.Client
	logger   *slog.Logger
}

func (f decoderFlags) decoder() (converter.Decoder, error) {
	schemaFlag := f.prefix + "schema"
	mayHaveMessages := f.schemas != nil && (f.format == "protobuf" || f.format == "registry")
	switch {
	case f.message != "" && !mayHaveMessages:
		return nil, Usagef("%smessage needs %s protobuf or registry, and %s with a .proto file or a descriptor set; "+
			"--record-type keeps one type of a registry's values", f.prefix, f.flag, schemaFlag)
	case f.schemas == nil:
		return f.withoutSchema()
	case plainFormats[f.format] != nil:
		return nil, Usagef("%s needs %s json, avro, protobuf or registry", schemaFlag, f.flag)
	case slices.ContainsFunc(f.schemas, func(schema string) bool { return strings.TrimSpace(schema) == "" }):
		return nil, Usagef("%s is empty", schemaFlag)
	}
	schema := schemaArgument(f.schemas[len(f.schemas)-1])
	if len(f.schemas) > 1 && !f.takesAvro(schema) {
		f.logger.Warn("only the last " + schemaFlag + " counts, as only Avro schemas are joined")
	}
	decoder, err := f.withSchema(schema)
	if err != nil {
		return nil, Usagef("%s: %w", schemaFlag, err)
	}
	return decoder, nil
}

func (f decoderFlags) takesAvro(schema schemaArgument) bool {
	return f.format == "avro" || schema.isAvro()
}

func (f decoderFlags) withoutSchema() (converter.Decoder, error) {
	if plain := plainFormats[f.format]; plain != nil {
		return plain(), nil
	}
	switch f.format {
	case "json", "connect":
		return fromjson.Infer(fromjson.Options{Logger: f.logger, Connect: f.format == "connect"}), nil
	case "registry", "avro-container":
		return f.withReader(arrow.Field{})
	}
	return nil, Usagef("%s %s needs %sschema FILE; for records that name their schema, use %[1]s registry", f.flag, f.format, f.prefix)
}

func (f decoderFlags) withSchema(schema schemaArgument) (converter.Decoder, error) {
	switch f.format {
	case "avro":
		return withAvro(f.schemas, func(roots, all []string) (converter.Decoder, error) {
			return fromavro.New(roots[0], fromavro.Options{References: all, OtherWriters: roots[1:], ConnectTypes: f.connectTypes, Logger: f.logger})
		})
	case "protobuf":
		message, err := f.protobuf(schema)
		if err != nil {
			return nil, err
		}
		return fromproto.New(message, f.protoOptions)
	case "json", "connect":
		if schema.isAvro() || schema.isProtobuf() {
			return nil, fmt.Errorf("%s %s takes DDL, such as: id BIGINT, tags ARRAY<STRING>", f.flag, f.format)
		}
		return parseSchema(schema, func(text string) (converter.Decoder, error) {
			dataType, err := ddl.Parse(text)
			if err != nil {
				return nil, err
			}
			return fromjson.New(dataType, fromjson.Options{Logger: f.logger, Connect: f.format == "connect"})
		})
	}
	reader, err := f.reader(schema)
	if err != nil {
		return nil, err
	}
	return f.withReader(reader)
}

// withReader is for the formats whose records name or hold their schemas. The reader may be zero.
func (f decoderFlags) withReader(reader arrow.Field) (converter.Decoder, error) {
	if f.format == "avro-container" {
		return fromavro.Containers(fromavro.Options{Reader: reader, ConnectTypes: f.connectTypes, Logger: f.logger})
	}
	return f.registry.NewDecoder(registry.DecoderOptions{Reader: reader, MixedTypes: f.mixed, Micros: f.protoOptions.Micros, ConnectTypes: f.connectTypes})
}

func (f decoderFlags) protobuf(schema schemaArgument) (protoreflect.MessageDescriptor, error) {
	if !schema.isFile() {
		return nil, errors.New("a Protobuf schema is a file: a .proto file or a descriptor set")
	}
	return fromproto.Loader{ImportDirs: f.protoPath, Logger: f.logger}.Load(string(schema), f.message)
}

// reader is what the records of any writer's schema are read into.
func (f decoderFlags) reader(schema schemaArgument) (arrow.Field, error) {
	switch {
	case schema.isAvro():
		return withAvro(f.schemas, func(roots, all []string) (arrow.Field, error) {
			if len(roots) > 1 {
				return arrow.Field{}, fmt.Errorf("%d of the files are records that no other uses, and there can be only one reader's schema", len(roots))
			}
			return fromavro.FieldOf(roots[0], fromavro.Options{References: all, ConnectTypes: f.connectTypes, Logger: f.logger})
		})
	case schema.isProtobuf() || f.message != "":
		message, err := f.protobuf(schema)
		if err != nil {
			return arrow.Field{}, err
		}
		return fromproto.FieldOf(message, f.protoOptions)
	}
	return parseSchema(schema, func(text string) (arrow.Field, error) {
		dataType, err := ddl.Parse(text)
		if err != nil && json.Valid([]byte(text)) {
			err = fmt.Errorf("%w; an Avro schema must be in a file whose name ends in .avsc", err)
		}
		return arrow.Field{Type: dataType}, err
	})
}

// withAvro gives use the texts of several schemas, and first those that no other has a type from.
func withAvro[T any](schemas []string, use func(roots, all []string) (T, error)) (made T, err error) {
	if len(schemas) == 1 {
		return parseSchema(schemaArgument(schemas[0]), func(text string) (T, error) { return use([]string{text}, nil) })
	}
	all := make([]string, len(schemas))
	for i, schema := range schemas {
		all[i], err = parseSchema(schemaArgument(schema), func(text string) (string, error) {
			_, err := fromavro.Roots(text) // so that a fault is told with its file's name
			return text, err
		})
		if err != nil {
			return made, err
		}
	}
	roots, err := fromavro.Roots(all...)
	if err != nil {
		return made, err
	}
	return use(roots, all)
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
