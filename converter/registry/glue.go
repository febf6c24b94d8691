package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/zlib"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

// Glue's prefix is its version, the compression, and the ID of the schema's version.
const (
	glueVersion      = 3
	glueUncompressed = 0
	glueZlib         = 5
	gluePrefixSize   = 2 + guidSize
)

var (
	glueHeader = http.Header{"X-Amz-Target": {"AWSGlue.GetSchemaVersion"}, "Content-Type": {"application/x-amz-json-1.1"}}

	errGlueIndex = discreet.New("the Protobuf message index is cut short or invalid")
)

func isGlues(record []byte) bool {
	return len(record) >= gluePrefixSize && record[0] == glueVersion && (record[1] == glueUncompressed || record[1] == glueZlib)
}

func glueSchema(ctx context.Context, id schemaID) question {
	return func(to address) (source, error) {
		var got struct {
			SchemaDefinition string `json:"SchemaDefinition"`
			DataFormat       string `json:"DataFormat"`
		}
		err := to.sendForJSON(ctx, request{path: "/", header: glueHeader, body: fmt.Appendf(nil, `{"SchemaVersionId":%q}`, id.guidText())}, &got)
		return source{text: got.SchemaDefinition, format: got.DataFormat}, err
	}
}

// exception is the name that AWS gives a failure, or "".
func (r refusal) exception() string {
	var failure struct {
		Type string `json:"__type"`
	}
	_ = json.Unmarshal(r.Raw, &failure) // The header may have it instead.
	return cmp.Or(failure.Type, r.header.Get("X-Amzn-Errortype"))
}

// heedGlue goes by the exception's name, as nearly all have the status 400.
func (e *requestError) heedGlue(response refusal) {
	exception := response.exception()
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(exception, name) })
	}
	e.noSuchSchema = is("EntityNotFound")
	e.notFound = e.noSuchSchema
	e.denied = e.denied || is("AccessDenied", "UnrecognizedClient", "InvalidSignature", "IncompleteSignature", "ExpiredToken")
	e.passing = e.passing || is("Throttling", "InternalService", "OperationTimeout")
}

// findGlue is [router.find] for Glue's framing.
func (r *router) findGlue(ctx context.Context, record []byte) (w *writer, payload []byte, err error) {
	if !isGlues(record) {
		return nil, nil, notFramed(record, "Glue's")
	}
	found, err := r.route(ctx, schemaID{space: guids, guid: [guidSize]byte(record[2:])})
	if err != nil {
		return nil, nil, err
	}
	payload = record[gluePrefixSize:]
	if record[1] == glueZlib {
		if payload, err = r.inflater.inflate(payload); err != nil {
			return nil, nil, err
		}
	}
	if found.only != nil {
		return found.only, payload, nil
	}
	_, size := binary.Uvarint(payload)
	if size <= 0 {
		return nil, nil, errGlueIndex
	}
	w, err = found.writerAt(payload[:size], byGlueIndex)
	return w, payload[size:], err
}

// byGlueIndex counts all of a file's messages, in the order of their full names.
func byGlueIndex(file *protobuf.File, encoded []byte) (protoreflect.MessageDescriptor, error) {
	index, _ := binary.Uvarint(encoded)
	all := file.AllMessages()
	slices.SortFunc(all, func(a, b protoreflect.MessageDescriptor) int { return cmp.Compare(a.FullName(), b.FullName()) })
	if index >= uint64(len(all)) || all[index].IsMapEntry() {
		return nil, fmt.Errorf("the schema has no message at index %d", index)
	}
	return all[index], nil
}

// An inflater reuses its memory, so each result lasts until the next.
type inflater struct {
	source   bytes.Reader
	stream   io.ReadCloser
	expanded bytes.Buffer
}

func (z *inflater) inflate(compressed []byte) (_ []byte, err error) {
	const keptBytes = 1 << 20
	z.source.Reset(compressed)
	z.expanded.Reset()
	if z.expanded.Cap() > keptBytes {
		z.expanded = bytes.Buffer{}
	}
	if used, ok := z.stream.(zlib.Resetter); ok {
		err = used.Reset(&z.source, nil)
	} else {
		z.stream, err = zlib.NewReader(&z.source)
	}
	if err == nil {
		_, err = z.expanded.ReadFrom(io.LimitReader(z.stream, converter.MaxUnwrappedBytes+1))
	}
	switch {
	case err != nil:
		z.stream = nil
		return nil, fmt.Errorf("the zlib stream after Glue's prefix: %w", err)
	case z.expanded.Len() > converter.MaxUnwrappedBytes:
		return nil, converter.ErrUnwrapsTooFar
	case z.source.Len() > 0:
		return nil, fmt.Errorf("%d bytes follow the zlib stream after Glue's prefix", z.source.Len())
	}
	return z.expanded.Bytes(), nil
}
