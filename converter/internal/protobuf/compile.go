package protobuf

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// registeredName is the file name of a schema that has none. No import can clash with it.
const registeredName = "<schema>"

// Compile compiles a schema as a registry serves it: .proto text, or a
// FileDescriptorProto in base64. references holds, by import path, the text of
// all that it refers to, directly or not.
func Compile(ctx context.Context, text string, references map[string]string) (protoreflect.FileDescriptor, error) {
	return CompileFile(ctx, registeredName, protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		if path == registeredName {
			return parseRegistered(path, text)
		}
		if reference, ok := references[path]; ok {
			return parseRegistered(path, reference)
		}
		return protocompile.SearchResult{}, fmt.Errorf("the import %q is not among the schema's references", path)
	}))
}

func parseRegistered(path, text string) (protocompile.SearchResult, error) {
	if encoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		file := new(descriptorpb.FileDescriptorProto)
		err := proto.Unmarshal(encoded, file)
		file.Name = &path
		return Described(file), err
	}
	return Parse(path, text)
}

// Described prepares a descriptor for the compiler, which demands the JSON names
// that the descriptors in generated code leave out. It changes file.
func Described(file *descriptorpb.FileDescriptorProto) protocompile.SearchResult {
	setJSONNames(file.GetMessageType())
	return protocompile.SearchResult{Proto: file}
}

func setJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.GetField() {
			field.JsonName = field.Name // We never use it.
		}
		setJSONNames(message.GetNestedType())
	}
}

// Parse parses .proto text. Unlike protoc it takes map entries that are spelt
// out as messages, which is how a registry prints them.
func Parse(path, text string) (protocompile.SearchResult, error) {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err == nil {
		err = checkDepth(tree)
	}
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	result, err := parser.ResultFromAST(tree, false, handler)
	return protocompile.SearchResult{ParseResult: result}, err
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

// CompileFile compiles the file that the resolver has under the name. The
// imports that protoc and Schema Registry come with need not be there.
func CompileFile(ctx context.Context, name string, resolver protocompile.Resolver) (protoreflect.FileDescriptor, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(withCommonImports(resolver))}
	files, err := compiler.Compile(ctx, name)
	if err != nil {
		return nil, err
	}
	return validated(files[0], new(protoregistry.Files))
}

// validated rebuilds a file with the runtime's own descriptors. That makes the
// checks which Parse leaves out, and lets go of the syntax trees.
func validated(file protoreflect.FileDescriptor, done *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if rebuilt, err := done.FindFileByPath(file.Path()); err == nil {
		return rebuilt, nil
	}
	for i := range file.Imports().Len() {
		if _, err := validated(file.Imports().Get(i).FileDescriptor, done); err != nil {
			return nil, err
		}
	}
	rebuilt, err := protodesc.NewFile(protodesc.ToFileDescriptorProto(file), done)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path(), err)
	}
	return rebuilt, done.RegisterFile(rebuilt)
}
