package protobuf

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

const (
	// registeredName is the file name of a schema that has none. No import can clash with it.
	registeredName = "<schema>"
	// maxAttempts bounds the compilations of one schema. Each finds the faulty options of one stage of one file, at least.
	maxAttempts = 100
)

// Source is a file as .proto text, or else as a descriptor.
type Source struct {
	Text       string
	Descriptor *descriptorpb.FileDescriptorProto
}

// File is a compiled schema.
type File struct {
	protoreflect.FileDescriptor
	// Ignored lists the options and imports that could not be understood, and that decoding does without.
	Ignored []string
	// implied has the messages that stand for a map or a group, and that no text spells out.
	implied map[protoreflect.FullName]bool
}

// Compile compiles a schema as a registry serves it: .proto text, or a
// FileDescriptorProto in base64. references holds, by import path, the text of
// all that it refers to, directly or not.
func Compile(ctx context.Context, text string, references map[string]string) (*File, error) {
	return CompileFile(ctx, registeredName, func(path string) (Source, error) {
		if path == registeredName {
			return registered(text)
		}
		if reference, ok := references[path]; ok {
			return registered(reference)
		}
		return Source{}, fmt.Errorf("the import %q is not among the schema's references", path)
	})
}

func registered(text string) (Source, error) {
	encoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return Source{Text: text}, nil //nolint:nilerr // then it is text
	}
	file := new(descriptorpb.FileDescriptorProto)
	return Source{Descriptor: file}, proto.Unmarshal(encoded, file)
}

// A compilation is all the attempts at one schema. Each leaves out the options that those before have found fault with.
type compilation struct {
	root string
	find func(path string) (Source, error)

	mu      sync.Mutex // The compiler works on files side by side.
	options map[string][]option
	faulty  map[option]bool
	// missing has the imports that stand empty, as they may only be there for options.
	missing map[string]error
	implied map[protoreflect.FullName]bool
	fault   error // the attempt's first that lies in no option
}

// CompileFile compiles the file that find has under the name. The
// imports that protoc and Schema Registry come with need not be there.
func CompileFile(ctx context.Context, name string, find func(path string) (Source, error)) (*File, error) {
	c := &compilation{
		root: name, find: find, options: map[string][]option{}, faulty: map[option]bool{},
		missing: map[string]error{}, implied: map[protoreflect.FullName]bool{},
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(c.resolve), Reporter: reporter.NewReporter(c.report, nil)}
	for attempt, known := 1, 0; ; attempt++ {
		files, err := compiler.Compile(ctx, name)
		if err == nil {
			return c.finish(files[0])
		}
		faulty, fault := c.outcome()
		if fault != nil {
			return nil, fault
		}
		if faulty == known || attempt == maxAttempts {
			return nil, err
		}
		known = faulty
	}
}

func (c *compilation) outcome() (faultyOptions int, fault error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fault != nil && len(c.missing) > 0 {
		return 0, fmt.Errorf("%w; %w", c.missing[slices.Min(slices.Collect(maps.Keys(c.missing)))], c.fault)
	}
	return len(c.faulty), c.fault
}

func (c *compilation) report(err reporter.ErrorWithPos) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := err.GetPosition()
	for _, o := range c.options[at.Filename] {
		if o.from <= at.Offset && at.Offset <= o.until && !o.shapesRecords() {
			c.faulty[o] = true
			return nil
		}
	}
	if c.fault == nil {
		c.fault = err
	}
	return err
}

func (c *compilation) resolve(path string) (protocompile.SearchResult, error) {
	source, err := c.find(path)
	if err != nil && path != c.root {
		absent := protocompile.ResolverFunc(func(string) (protocompile.SearchResult, error) { return protocompile.SearchResult{}, err })
		if standard, err := protocompile.WithStandardImports(absent).FindFileByPath(path); err == nil {
			return standard, nil
		}
		source, err = c.standIn(path, err), nil
	}
	switch {
	case err != nil:
		return protocompile.SearchResult{}, err
	case source.Descriptor != nil:
		return protocompile.SearchResult{Proto: described(path, source.Descriptor)}, nil
	}
	return c.parse(path, source.Text)
}

func (c *compilation) standIn(path string, absence error) Source {
	if text, isCommon := commonImport(path); isCommon {
		return Source{Text: text}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.missing[path] = absence
	return Source{Text: `syntax = "proto3";`}
}

func (c *compilation) finish(compiled protoreflect.FileDescriptor) (_ *File, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file := &File{implied: maps.Clone(c.implied)}
	for o := range c.faulty {
		file.Ignored = append(file.Ignored, "the option "+o.name)
	}
	for path := range c.missing {
		file.Ignored = append(file.Ignored, "the missing import "+path)
	}
	slices.Sort(file.Ignored)
	file.Ignored = slices.Compact(file.Ignored)
	file.FileDescriptor, err = validated(compiled, new(protoregistry.Files))
	return file, err
}

// validated rebuilds a file with the runtime's own descriptors. That makes the
// checks which parsing leaves out, and lets go of the syntax trees.
func validated(file protoreflect.FileDescriptor, done *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if rebuilt, err := done.FindFileByPath(file.Path()); err == nil {
		return rebuilt, nil
	}
	for i := range file.Imports().Len() {
		if _, err := validated(file.Imports().Get(i).FileDescriptor, done); err != nil {
			return nil, err
		}
	}
	descriptor := protodesc.ToFileDescriptorProto(file)
	relax(descriptor)
	rebuilt, err := protodesc.NewFile(descriptor, done)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path(), err)
	}
	return rebuilt, done.RegisterFile(rebuilt)
}
