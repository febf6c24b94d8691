package fromproto_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/karrow-go/karrow/converter/fromproto"
)

func subjectOf(t *testing.T, definitions string) subject {
	path := filepath.Join(t.TempDir(), "m.proto")
	require.NoError(t, os.WriteFile(path, []byte(`syntax = "proto3"; `+definitions), 0o600))
	message, err := fromproto.Load(path, "M")
	require.NoError(t, err)
	decoder, err := fromproto.New(message, fromproto.Options{})
	require.NoError(t, err)
	return subject{decoder, message}
}

func TestAMapThatRepeatsAKeyAroundOtherMaps(t *testing.T) {
	s := subjectOf(t, `message M { map<string, I> m = 1; } message I { map<int32, bool> t = 1; }`)
	entry := func(key string, innerKeys ...byte) []byte {
		var inner []byte
		for _, innerKey := range innerKeys {
			inner = append(inner, inField(1, []byte{8, innerKey, 16, 1})...)
		}
		return inField(1, slices.Concat(inField(1, []byte(key)), inField(2, inner)))
	}
	assert.Equal(t, []string{"{m={A={t={1=true}} B={t={}}}}", "{m={A={t={1=true 2=true}} B={t={}} C={t={3=true}}}}"}, s.rows(t,
		slices.Concat(entry("A"), entry("A", 1, 1), entry("B")),
		slices.Concat(entry("A", 7), entry("A", 1, 2, 1, 2, 1, 2, 1, 2, 1), entry("B"), entry("C", 3))))
}

func TestVarintsBeyond32Bits(t *testing.T) {
	const tooLong = 5_000_000_000
	for kind, negatives := range map[string]bool{"int32": true, "E": true, "uint32": false, "sint32": false} {
		s := subjectOf(t, fmt.Sprintf(`enum E { Z = 0; } message M { optional %s one = 1; repeated %[1]s many = 2; }`, kind))
		for bits, good := range map[uint64]bool{math.MaxUint32: true, math.MaxUint64: negatives, tooLong: false, math.MaxUint64 - tooLong: false} {
			rows := s.rows(t, binary.AppendUvarint([]byte{8}, bits), binary.AppendUvarint([]byte{16}, bits), inField(2, binary.AppendUvarint(nil, bits)))
			switch {
			case !good:
				for _, row := range rows {
					assert.Regexp(t, `^bad (one|many\[0\]): .* 32 bits`, row, kind)
				}
			case negatives:
				assert.Equal(t, []string{"{many=[] one=-1}", "{many=[-1]}", "{many=[-1]}"}, rows, kind)
			default:
				assert.NotContains(t, fmt.Sprint(rows), "bad", kind)
			}
		}
	}
	s := subjectOf(t, `import "google/protobuf/timestamp.proto"; message M { google.protobuf.Timestamp at = 1; }`)
	assert.Contains(t, s.rows(t, inField(1, protowire.AppendVarint([]byte{16}, 1<<32+5)))[0], "not a valid Timestamp")
}
