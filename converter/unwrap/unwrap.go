// Package unwrap has the layers that producers put around a payload, for
// [converter.Options.ValueWrappers] and KeyWrappers.
package unwrap

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

var (
	errNotBase64    = discreet.New("not base64")
	errNotDelimited = discreet.New("a length prefix is cut short, or says more than is left")
)

type yield = func(payload []byte) error

type wrapper struct {
	name   string
	splits bool
	unwrap func(data []byte, limit int, yield yield) error
}

func (w *wrapper) Name() string { return w.name }

func (w *wrapper) Splits() bool { return w.splits }

func (w *wrapper) Unwrap(data []byte, limit int, yield yield) error {
	return w.unwrap(data, limit, yield)
}

// Base64 reads the standard or the URL-safe alphabet, padded or not, on any number of lines.
func Base64() converter.Wrapper { return &wrapper{name: "base64", unwrap: unwrapBase64} }

func unwrapBase64(data []byte, _ int, yield yield) error {
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(data, '-') >= 0 || bytes.IndexByte(data, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	payload, err := encoding.AppendDecode(nil, bytes.TrimRight(data, "=\r\n"))
	if err != nil {
		return errNotBase64
	}
	return yield(payload)
}

// Delimited splits payloads that each follow their length as a varint, as Protobuf's
// writeDelimitedTo has them.
func Delimited() converter.Wrapper {
	return &wrapper{name: "delimited", splits: true, unwrap: splitDelimited}
}

func splitDelimited(data []byte, _ int, yield yield) error {
	for len(data) > 0 {
		size, prefix := binary.Uvarint(data)
		if prefix <= 0 || size > uint64(len(data)-prefix) {
			return errNotDelimited
		}
		end := prefix + int(size)
		if err := yield(data[prefix:end]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

// Lines splits at LF or CRLF. The last line need not end in one, and empty lines count.
func Lines() converter.Wrapper { return &wrapper{name: "lines", splits: true, unwrap: splitLines} }

func splitLines(data []byte, _ int, yield yield) error {
	for line := range bytes.Lines(data) {
		line, isEnded := bytes.CutSuffix(line, []byte("\n"))
		if isEnded {
			line = bytes.TrimSuffix(line, []byte("\r"))
		}
		if err := yield(line); err != nil {
			return err
		}
	}
	return nil
}
