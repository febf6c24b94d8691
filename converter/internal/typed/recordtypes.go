package typed

import (
	"context"

	"github.com/karrow-go/karrow/converter"
)

// NameRow gives the full name of a record's type. An error is the record's unless it is [Fatal].
type NameRow = func(row int, payload []byte) (string, error)

// RecordTypes is [converter.RecordTyper]'s method, for a way to name one record.
func RecordTypes(ctx context.Context, input converter.Input, nameRow NameRow) (names []string, rejects []converter.Reject, _ error) {
	names = make([]string, input.Data.Len())
	for row := range names {
		if input.Data.IsNull(row) {
			continue
		}
		name, err := nameRow(row, input.Data.Value(row))
		if err == nil {
			names[row] = name
			continue
		}
		reject, fatal := judge(row, err)
		if fatal != nil {
			return nil, nil, fatal
		}
		rejects = append(rejects, reject)
	}
	return names, rejects, context.Cause(ctx)
}

// Typer is a [Decoder] of a format whose records tell their types without anybody's help.
type Typer struct {
	*Decoder
	NameRow NameRow
}

// RecordTypes implements [converter.RecordTyper].
func (t Typer) RecordTypes(ctx context.Context, input converter.Input) ([]string, []converter.Reject, error) {
	return RecordTypes(ctx, input, t.NameRow)
}
