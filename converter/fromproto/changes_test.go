package fromproto_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromproto"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

func FuzzFlatRowsAreTheEnvelopes(f *testing.F) {
	file := filepath.Join(f.TempDir(), "e.proto")
	require.NoError(f, os.WriteFile(file, []byte(`syntax = "proto3"; import "google/protobuf/wrappers.proto";
		message Envelope { Row before = 1; Row after = 2; Row source = 3; string op = 4; }
		message Row { int32 a = 1; string b = 2; repeated int32 c = 3; google.protobuf.StringValue d = 4; map<string, string> e = 5; }`), 0o600))
	f.Add([]byte("\x12\x0d\x08\x01\x12\x01?\x1a\x01?\x22\x03\x0a\x01?\x1a\x02\x08\x02\x22\x01u"))
	f.Add([]byte("\x0a\x02\x08\x01\x0a\x03\x12\x01x\x22\x01d"))
	message, err := fromproto.Load(file, "Envelope")
	require.NoError(f, err)
	whole, err := fromproto.New(message, fromproto.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(f, err)
	flat, err := stages.ChangeDecoder(converter.Options{Value: whole, CDC: converter.Debezium, CDCPlaceholder: "?"}, nil)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, record []byte) {
		testdecode.RequireUnwrapped(t, whole, flat, record, record)
	})
}
