package fromproto

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/textfile"
)

// Load finds a message type in a file whose name ends in .proto, or else in a
// descriptor set, as protoc -o and buf build write it.
//
// The name may lack its package, and may be empty if the file has one message.
// Imports are looked for in importDirs, then in the file's folder and those
// above it. Errors match [offsetrange.ErrInvalid].
func Load(path, name string, importDirs ...string) (protoreflect.MessageDescriptor, error) {
	return Loader{ImportDirs: importDirs}.Load(path, name)
}

// Loader is [Load] with more options.
type Loader struct {
	ImportDirs []string
	// Logger is warned of options and imports that cannot be understood, and are not needed. It may be nil.
	Logger *slog.Logger
}

// Load is the function [Load].
func (l Loader) Load(path, name string) (protoreflect.MessageDescriptor, error) {
	var files []*protobuf.File
	var err error
	if strings.EqualFold(filepath.Ext(path), ".proto") {
		files, err = compileSource(path, l.ImportDirs)
	} else {
		files, err = compileSet(path)
	}
	if err != nil {
		return nil, invalid.Errorf("%w", err)
	}
	message, err := findMessage(files, name)
	if err != nil {
		return nil, invalid.Errorf("%s: %w", path, err)
	}
	for _, file := range files {
		if len(file.Ignored) > 0 && l.Logger != nil {
			l.Logger.Warn(typed.Ignoring(path, file.Ignored))
		}
	}
	return message, nil
}

func compileSource(path string, importDirs []string) ([]*protobuf.File, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	dirs := slices.Clone(importDirs)
	for below := absolute; filepath.Dir(below) != below; below = filepath.Dir(below) {
		dirs = append(dirs, filepath.Dir(below))
	}
	file, err := protobuf.CompileFile(context.Background(), path, func(name string) (protobuf.Source, error) {
		location := name
		if name != path {
			at := slices.IndexFunc(dirs, func(dir string) bool {
				_, err := fs.Stat(os.DirFS(dir), name)
				return err == nil
			})
			if at < 0 {
				return protobuf.Source{}, fmt.Errorf("the import %q is not in the file's folder, one above it, or the import path", name)
			}
			location = filepath.Join(dirs[at], name)
		}
		text, err := textfile.ReadSchema(location)
		return protobuf.Source{Text: text}, err
	})
	return []*protobuf.File{file}, err
}

// compileSet returns the files of a set that no other imports.
func compileSet(path string) (files []*protobuf.File, err error) {
	content, err := textfile.ReadSchemaBytes(path)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(content, &set); err != nil || len(set.GetFile()) == 0 {
		return nil, fmt.Errorf("%s is not a descriptor set; the name of a source file must end in .proto", path)
	}
	byName, imported := map[string]protobuf.Source{}, map[string]bool{}
	for _, file := range set.GetFile() {
		byName[file.GetName()] = protobuf.Source{Descriptor: file}
		for _, name := range file.GetDependency() {
			imported[name] = true
		}
	}
	resolver := func(name string) (protobuf.Source, error) {
		if file, ok := byName[name]; ok {
			return file, nil
		}
		return protobuf.Source{}, fmt.Errorf("the import %q is missing: build the set with --include_imports", name)
	}
	for _, file := range set.GetFile() {
		if !imported[file.GetName()] {
			compiled, err := protobuf.CompileFile(context.Background(), file.GetName(), resolver)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			files = append(files, compiled)
		}
	}
	return files, nil
}

func findMessage(files []*protobuf.File, name string) (protoreflect.MessageDescriptor, error) {
	var topLevel []protoreflect.MessageDescriptor
	all := catalogue{files: map[string]bool{}}
	for _, file := range files {
		topLevel = append(topLevel, file.TopLevel()...)
		all.addFile(file)
	}
	matches := topLevel
	name = strings.TrimPrefix(strings.TrimSpace(name), ".")
	if name != "" {
		matches = all.named(name)
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("name one of the messages %s", listOf(matches))
	case len(topLevel) == 0:
		return nil, errors.New("it defines no message")
	}
	return nil, fmt.Errorf("there is no message %q; it has %s", name, listOf(topLevel))
}

// A catalogue holds the messages of files and of their imports, nested ones too.
type catalogue struct {
	files    map[string]bool
	messages []protoreflect.MessageDescriptor
}

func (c *catalogue) addFile(file protoreflect.FileDescriptor) {
	if c.files[file.Path()] {
		return
	}
	c.files[file.Path()] = true
	c.add(file.Messages())
	for i := range file.Imports().Len() {
		c.addFile(file.Imports().Get(i))
	}
}

func (c *catalogue) add(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			c.messages = append(c.messages, message)
			c.add(message.Messages())
		}
	}
}

// named returns the message of that full name, or else those whose name ends so.
func (c *catalogue) named(name string) (matches []protoreflect.MessageDescriptor) {
	for _, message := range c.messages {
		if full := string(message.FullName()); full == name {
			return []protoreflect.MessageDescriptor{message}
		} else if strings.HasSuffix(full, "."+name) {
			matches = append(matches, message)
		}
	}
	return matches
}

func listOf(messages []protoreflect.MessageDescriptor) string {
	const most = 20
	var names []string
	for _, message := range messages[:min(len(messages), most)] {
		names = append(names, string(message.FullName()))
	}
	if len(messages) > most {
		names = append(names, fmt.Sprintf("and %d more", len(messages)-most))
	}
	return strings.Join(names, ", ")
}
