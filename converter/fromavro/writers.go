package fromavro

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/avro"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const (
	// singleObjectSize is that of two marker bytes and a fingerprint.
	singleObjectSize = 10
	// confluentSize is that of a zero and a schema's ID.
	confluentSize = 5
	// maxSuspects is how many records of a batch are tried without what looks like Confluent's prefix.
	maxSuspects = 4
)

// writers is the schemas that a caller has given. Bare records are of the first.
type writers struct {
	all          []*avro.Schema
	fingerprints map[uint64]int
	// decoded has the schema of each one's rows, and changes is nil unless those come from envelopes.
	decoded []*avro.Schema
	changes []*avro.Changes
	// notes are the warnings about the schemas, which wait for a source to be told to.
	notes    []string
	warnings typed.Warnings
}

func newWriters(texts []string, options Options) (*writers, error) {
	w := &writers{fingerprints: map[uint64]int{}, warnings: typed.Warnings{Logger: options.Logger}}
	for i, text := range texts {
		writer, err := avro.Parse(text, options.References...)
		if err != nil {
			return nil, err
		}
		if twin, isTaken := w.fingerprints[writer.Fingerprint()]; !isTaken {
			w.fingerprints[writer.Fingerprint()] = i
		} else if texts[twin] != text {
			w.notes = append(w.notes, "two Avro schemas have one fingerprint, as they differ only in annotations; records that name it are read with the first")
		}
		if len(writer.Ignored) > 0 {
			w.notes = append(w.notes, typed.Ignoring("the Avro schema", writer.Ignored))
		}
		if part, whole := writer.NestedBranch(); part != "" {
			w.notes = append(w.notes, fmt.Sprintf("the Avro schema is a list, and so a union, whose records start with their branch; "+
				"if they are all a plain %s, give %s as a schema of its own (another --schema)", whole, part))
		}
		if options.ConnectTypes {
			writer = writer.WithConnectTypes()
		} else if options.reader().Type == nil && writer.HasConnectTypes() {
			w.notes = append(w.notes, logical.Advice)
		}
		w.all, w.decoded = append(w.all, writer), append(w.decoded, writer)
	}
	return w, nil
}

func (w *writers) flatten(placeholder string) error {
	for i, writer := range w.all {
		changes, err := writer.Changes(placeholder)
		if err != nil {
			return err
		}
		if changes.Flat == nil {
			return errors.New("change events whose rows are strings, as MongoDB's are, can be read as JSON or through a registry")
		}
		w.decoded[i], w.changes = changes.Flat, append(w.changes, changes)
	}
	return nil
}

func isSingleObject(record []byte) bool {
	return len(record) >= singleObjectSize && record[0] == 0xc3 && record[1] == 0x01
}

// find takes a record for a bare one, unless it has a known fingerprint: the marker alone is also a number.
func (w *writers) find(record []byte) (index int, payload []byte) {
	if isSingleObject(record) {
		if index, isKnown := w.fingerprints[binary.LittleEndian.Uint64(record[2:])]; isKnown {
			return index, record[singleObjectSize:]
		}
	}
	return 0, record
}

func (w *writers) nameRow(_ int, record []byte) (string, error) {
	index, payload := w.find(record)
	if len(payload) == len(record) && isSingleObject(record) && !w.all[0].Fits(record) {
		return "", errUnknownFingerprint(record)
	}
	return w.all[index].TypeOf(payload)
}

func (w *writers) bind(column *typed.Column) (_ typed.Binding, err error) {
	bindings := make([]avro.Appender, len(w.all))
	for i, writer := range w.decoded {
		if bindings[i], err = writer.Bind(column, false); err != nil {
			return nil, err
		}
		if w.changes != nil {
			bindings[i] = w.changes[i].Flatten().Into(bindings[i])
		}
	}
	return func(ctx context.Context, _ converter.Input) typed.AppendRow {
		for _, note := range w.notes {
			w.warnings.Warn(ctx, note)
		}
		suspects := 0
		return func(_ int, record []byte) error {
			index, payload := w.find(record)
			err, isBare := bindings[index].Append(payload), len(payload) == len(record)
			switch {
			case !isBare:
				return err
			case err != nil:
				return suspectFraming(err, record)
			case suspects < maxSuspects && (len(w.all) > 1 || mayBeFramed(record)):
				suspects++
				w.doubt(ctx, record)
			}
			return nil
		}
	}, nil
}

// mayBeFramed is true of what starts with a zero and an ID from 1 to 2²⁴.
func mayBeFramed(record []byte) bool {
	return len(record) >= confluentSize && record[0]|record[1] == 0 && record[2]|record[3]|record[4] != 0
}

// doubt takes a record that has decoded as a bare one.
func (w *writers) doubt(ctx context.Context, record []byte) {
	switch {
	case mayBeFramed(record) && w.all[0].Fits(record[confluentSize:]):
		w.warnings.Warn(ctx, "a record is bare Avro, but also a schema ID and then Avro; if it comes from a registry's serializer, read it with the registry")
	case len(w.all) > 1:
		w.warnings.Warn(ctx, "several Avro schemas are given that no other uses; records that name none are read with the first")
	}
}

func errUnknownFingerprint(record []byte) error {
	const text = "the record is in Avro's single-object encoding, and no given schema has its fingerprint"
	return discreet.Or(fmt.Errorf("%s %x", text, record[2:singleObjectSize]), text)
}

func suspectFraming(err error, record []byte) error {
	located, isLocated := err.(*typed.PathError) //nolint:errorlint // only the outermost has the whole path
	switch {
	case errors.Is(err, typed.ErrBatchFull):
		return err
	case isSingleObject(record):
		return errUnknownFingerprint(record)
	case !bytes.HasPrefix(record, []byte{0, 0}):
		return err
	case isLocated:
		return &typed.PathError{Path: located.Path, Err: suspectFraming(located.Err, record)}
	}
	return fmt.Errorf("%w (it starts with zero bytes, as records framed for a schema registry do)", err)
}
