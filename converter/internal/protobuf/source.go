package protobuf

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// An option is one in a text, between two offsets.
type option struct {
	file, name  string
	from, until int
}

// shapesRecords is true of the options that a record cannot be read without.
func (o option) shapesRecords() bool {
	return o.name == "map_entry" || o.name == "features.field_presence" || o.name == "features.message_encoding"
}

// needlessOptions can be at fault with other parts of a file, where the fault is then found.
var needlessOptions = []string{"message_set_wire_format", "json_name", "allow_alias"}

// Edition 2024 encodes as 2023 does. It adds words about who may use what, which the compiler does not know.
var (
	edition2024 = regexp.MustCompile(`(\bedition\s*=\s*["']202)4`)
	visibility  = regexp.MustCompile(`\b(?:export|local)(\s+(?:message|enum)\s+\w+\s*[{/])`)
	optionsOnly = regexp.MustCompile(`\bimport\s+option(\s*["'])`)
)

// parse takes, unlike protoc, map entries that are spelt out as messages, which is how a registry prints them.
func (c *compilation) parse(path, text string) (protocompile.SearchResult, error) {
	if edition2024.MatchString(text) {
		text = optionsOnly.ReplaceAllString(visibility.ReplaceAllString(edition2024.ReplaceAllString(text, "${1}3"), "$1"), "import$1")
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err == nil {
		err = checkDepth(tree)
	}
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	file := result.FileDescriptorProto()
	c.options[path] = nil
	c.siftOptions(result, file.ProtoReflect())
	c.noteImplied(result, protoreflect.FullName(file.GetPackage()), file.GetMessageType())
	usesMeta := slices.ContainsFunc(c.options[path], func(o option) bool { return strings.HasPrefix(o.name, "(confluent.") })
	if usesMeta && !slices.Contains(file.GetDependency(), metaImport) {
		file.Dependency = append(file.Dependency, metaImport)
	}
	relax(file)
	return protocompile.SearchResult{ParseResult: result}, nil
}

// siftOptions removes the faulty options from a part of a descriptor, and notes the others.
func (c *compilation) siftOptions(result parser.Result, part protoreflect.Message) {
	for field, value := range part.Range {
		switch {
		case field.Message() == nil:
		case field.Name() == "uninterpreted_option":
			list, kept := value.List(), 0
			for i := range list.Len() {
				o := optionOf(result, list.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption))
				c.options[o.file] = append(c.options[o.file], o)
				if !c.faulty[o] && !slices.Contains(needlessOptions, o.name) {
					list.Set(kept, list.Get(i))
					kept++
				}
			}
			list.Truncate(kept)
		case field.IsList():
			for i := range value.List().Len() {
				c.siftOptions(result, value.List().Get(i).Message())
			}
		default:
			c.siftOptions(result, value.Message())
		}
	}
}

func optionOf(result parser.Result, source *descriptorpb.UninterpretedOption) option {
	var parts []string
	for _, part := range source.GetName() {
		if part.GetIsExtension() {
			parts = append(parts, "("+strings.TrimPrefix(part.GetNamePart(), ".")+")")
		} else {
			parts = append(parts, part.GetNamePart())
		}
	}
	span := result.AST().NodeInfo(result.OptionNode(source))
	return option{result.AST().Name(), strings.Join(parts, "."), span.Start().Offset, span.End().Offset}
}

func (c *compilation) noteImplied(result parser.Result, parent protoreflect.FullName, messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		name := parent.Append(protoreflect.Name(message.GetName()))
		if _, isSpeltOut := result.MessageNode(message).(*ast.MessageNode); !isSpeltOut {
			c.implied[name] = true
		}
		c.noteImplied(result, name, message.GetNestedType())
	}
}

// checkDepth refuses early what the compiler would spend quadratic time and memory on.
func checkDepth(tree *ast.FileNode) error {
	depth, tokens := 0, tree.Tokens()
	for token, ok := tokens.First(); ok; token, ok = tokens.Next(token) {
		switch info := tree.TokenInfo(token); info.RawText() {
		case "{":
			depth++
			if depth > typed.MaxDepth {
				return fmt.Errorf("%v: %w", info.Start(), typed.ErrTooDeep)
			}
		case "}":
			depth--
		}
	}
	return nil
}

// described prepares a descriptor for the compiler, which demands the JSON names
// that the descriptors in generated code leave out.
func described(path string, source *descriptorpb.FileDescriptorProto) *descriptorpb.FileDescriptorProto {
	file := proto.CloneOf(source)
	file.Name = &path
	if file.GetEdition() == descriptorpb.Edition_EDITION_2024 {
		file.Edition, file.OptionDependency = descriptorpb.Edition_EDITION_2023.Enum(), nil
	}
	eachMessage(file.GetMessageType(), func(message *descriptorpb.DescriptorProto) {
		for _, field := range message.GetField() {
			field.JsonName = field.Name // We never use it.
		}
	})
	relax(file)
	return file
}

func eachMessage(messages []*descriptorpb.DescriptorProto, visit func(*descriptorpb.DescriptorProto)) {
	for _, message := range messages {
		visit(message)
		eachMessage(message.GetNestedType(), visit)
	}
}

// relax makes an ordinary message of each MessageSet, which Go refuses, as extensions are
// skipped in any case. It allows aliases in just the enums that have some.
func relax(file *descriptorpb.FileDescriptorProto) {
	const end = int32(protowire.MaxValidNumber) + 1
	isBeyond := func(field *descriptorpb.FieldDescriptorProto) bool { return field.GetNumber() >= end }
	file.Extension = slices.DeleteFunc(file.Extension, isBeyond)
	allowAliases(file.GetEnumType())
	eachMessage(file.GetMessageType(), func(message *descriptorpb.DescriptorProto) {
		allowAliases(message.GetEnumType())
		if message.GetOptions().GetMessageSetWireFormat() {
			message.Options.MessageSetWireFormat = nil
		}
		message.Extension = slices.DeleteFunc(message.Extension, isBeyond)
		for _, span := range message.GetExtensionRange() {
			span.End = new(min(span.GetEnd(), end))
		}
	})
}

func allowAliases(enums []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range enums {
		numbers := map[int32]bool{}
		for _, value := range enum.GetValue() {
			numbers[value.GetNumber()] = true
		}
		if hasAliases := len(numbers) < len(enum.GetValue()); hasAliases != enum.GetOptions().GetAllowAlias() {
			enum.Options = cmp.Or(enum.Options, new(descriptorpb.EnumOptions))
			enum.Options.AllowAlias = &hasAliases
		}
	}
}
