package registry_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

const threeMessages = `syntax = "proto3"; message B { message C {} } message A {}`

// clientOf has the one schema under every ID.
func clientOf(t testing.TB, kind registry.Kind, format, schema string) *registry.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case kind == registry.Glue:
			assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"DataFormat": format, "SchemaDefinition": schema}))
		case strings.HasSuffix(r.URL.Path, "/references"):
			fmt.Fprint(w, "[]")
		default:
			fmt.Fprint(w, schema)
		}
	}))
	t.Cleanup(server.Close)
	return newClient(t, registry.Config{URL: server.URL, Logger: slog.New(slog.DiscardHandler)}).As(kind)
}

// typeOf is "" for a bad record.
func typeOf(t *testing.T, client *registry.Client, record []byte) string {
	names, rejects, err := client.Decoder().(converter.RecordTyper).RecordTypes(t.Context(), inputOf(t, testbatch.Record{Value: record}))
	require.NoError(t, err)
	require.Equal(t, names[0] == "", len(rejects) == 1)
	return names[0]
}

func FuzzGlue(f *testing.F) {
	f.Add(uint8(0), []byte{2})
	f.Add(uint8(1), []byte{0})
	f.Add(uint8(5), []byte("\x78\x9c\x63\x04\x00\x00\x02\x00\x02"))
	client := clientOf(f, registry.Glue, "PROTOBUF", threeMessages)
	plainly := func(compression uint8, body []byte) string {
		if compression == 5 {
			source := bytes.NewReader(body)
			stream, err := zlib.NewReader(source)
			if err == nil {
				body, err = io.ReadAll(stream)
			}
			if err != nil || source.Len() > 0 {
				return ""
			}
		}
		index, size := binary.Uvarint(body)
		if size <= 0 || index > 2 || compression != 0 && compression != 5 {
			return ""
		}
		return []string{"A", "B", "B.C"}[index]
	}
	f.Fuzz(func(t *testing.T, compression uint8, body []byte) {
		require.Equal(t, plainly(compression, body), typeOf(t, client, append([]byte{3, compression, 17: 1}, body...)))
	})
}

func FuzzApicurio(f *testing.F) {
	f.Add("A", true, []byte{})
	f.Add("C", false, []byte{8, 1})
	f.Add("B.C", true, []byte{3})
	f.Add("D", false, []byte{0})
	client := clientOf(f, registry.Apicurio, "", threeMessages)
	f.Fuzz(func(t *testing.T, name string, isLong bool, body []byte) {
		id := prefix(1)
		if isLong {
			id = []byte{8: 1}
		}
		typeOf(t, client, append(bytes.Clone(id), body...))
		if strings.ContainsAny(name, ".$") && name != "B.C" { // which may be a class in Java
			return
		}
		named := protowire.AppendBytes(id, protowire.AppendString([]byte{0x0a}, name))
		require.Equal(t, map[string]string{"A": "A", "B": "B", "C": "B.C", "B.C": "B.C"}[name], typeOf(t, client, append(named, body...)))
	})
}
