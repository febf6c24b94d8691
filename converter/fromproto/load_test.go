package fromproto_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromproto"
	"github.com/karrow-go/karrow/offsetrange"
)

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func load(t *testing.T, path, name string, importDirs ...string) subject {
	t.Helper()
	message, err := fromproto.Load(path, name, importDirs...)
	require.NoError(t, err)
	decoder, err := fromproto.New(message, fromproto.Options{})
	require.NoError(t, err)
	return subject{decoder, message}
}

func assertRefused(t *testing.T, path, name, cause string) {
	t.Helper()
	_, err := fromproto.Load(path, name)
	assert.ErrorIs(t, err, offsetrange.ErrInvalid)
	assert.ErrorContains(t, err, cause)
}

func TestChoosingTheMessage(t *testing.T) {
	path := write(t, t.TempDir(), "a.proto", `syntax = "proto3"; package p;
		message A { message In { int32 a = 1; } } message B { message In { int32 b = 1; } }`)
	for name, want := range map[string]string{"A": "p.A", "p.B": "p.B", ".p.A": "p.A", "B.In": "p.B.In"} {
		assert.EqualValues(t, want, load(t, path, name).message.FullName())
	}
	assertRefused(t, path, "", "name one of the messages p.A, p.B")
	assertRefused(t, path, "In", "p.A.In, p.B.In")
	assertRefused(t, path, "C", `there is no message "C"; it has p.A, p.B`)
}

func TestImports(t *testing.T) {
	root, vendored := t.TempDir(), t.TempDir()
	write(t, root, "shop/common/id.proto", `syntax = "proto3"; message ID { int64 n = 1; }`)
	write(t, vendored, "geo/place.proto", `syntax = "proto3"; message Place { string city = 1; }`)
	path := write(t, root, "shop/v1/order.proto", `syntax = "proto3";
		import "shop/common/id.proto"; import "geo/place.proto"; import "google/type/date.proto";
		message Order { ID id = 1; Place to = 2; google.type.Date due = 3; }`)

	assert.Equal(t, "id STRUCT<n: BIGINT>, to STRUCT<city: STRING>, due STRUCT<year: INT, month: INT, day: INT>", ddl.Format(load(t, path, "", vendored).Type()))
	assertRefused(t, path, "", `the import "geo/place.proto" is not in`)
}

func TestDescriptorSets(t *testing.T) {
	source := newSubject(t, "Everything", fromproto.Options{})
	file := source.message.ParentFile()
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file)}}
	assertRefused(t, write(t, t.TempDir(), "set.binpb", string(marshal(t, set))), "Everything", "--include_imports")

	for i := range file.Imports().Len() {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file.Imports().Get(i)))
	}
	assert.Equal(t, source.Type(), load(t, write(t, t.TempDir(), "set.binpb", string(marshal(t, set))), "Everything").Type())
}

func TestEditions(t *testing.T) {
	s := load(t, write(t, t.TempDir(), "a.proto", `edition = "2023"; message A {
		message In { int32 n = 1; }
		int32 explicit = 1;
		int32 implicit = 2 [features.field_presence = IMPLICIT];
		In in = 3 [features.message_encoding = DELIMITED];
	}`), "")
	assert.Equal(t, []string{"{implicit=0 in={n=7}}"}, s.rows(t, []byte("\x1b\x08\x07\x1c")))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const windows = "syntax = \"proto3\"; \r\n// é\r\nmessage A { int32 a = 1; }\r\n\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, content := range []string{windows, "\ufeff" + windows, utf16, strings.ReplaceAll(windows, "\n", "")} {
		assert.Equal(t, "a INT", ddl.Format(load(t, write(t, t.TempDir(), "my schemas/A.PROTO", content), "").Type()))
	}
}

func TestUnusableFilesAreRefused(t *testing.T) {
	dir := t.TempDir()
	assertRefused(t, filepath.Join(dir, "absent.proto"), "", "absent.proto")
	assertRefused(t, write(t, dir, "a.txt", `message A {}`), "", "must end in .proto")
	assertRefused(t, write(t, dir, "a.proto", "message A {\n optional int32 a = 1 }"), "", "a.proto:2:")
	assertRefused(t, write(t, dir, "a.proto", `message A { optional int32 a = 1; optional int32 b = 1; }`), "", "conflicting fields")
	assertRefused(t, write(t, dir, "a.proto", `enum E { A = 0; }`), "", "defines no message")
	assertRefused(t, write(t, dir, "a.proto", `import "a.proto";`), "", "cycle")
	assertRefused(t, write(t, dir, "a.proto", strings.Repeat(" ", 17<<20)), "", "at most 16 MiB")
	assertRefused(t, write(t, dir, "a.proto", strings.Repeat("message A {", 20_000)+strings.Repeat("}", 20_000)), "", "levels deep")
}

func TestASmallRecordCannotFillMemory(t *testing.T) {
	var fields strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&fields, "int64 f%d = %d;", i, i+1)
	}
	s := load(t, write(t, t.TempDir(), "a.proto", `syntax = "proto3"; message A { message Wide {`+fields.String()+`} repeated Wide wide = 1; }`), "")
	assert.Contains(t, s.rows(t, []byte(strings.Repeat("\x0a\x00", 1000)))[0], "over 1024 times its size")
}
