package batch_test

import (
	"context"
	"errors"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func valuesOf(rows *batch.Rows) (values []string) {
	for rows.Next() {
		for row := range converter.Rows(rows.Record()) {
			values = append(values, string(row.Value()))
		}
	}
	return values
}

func TestAFailedDeadLetterStopsTheCommit(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, "a", "\xff", "b")
	errTableDown := errors.New("the table is down")
	var letters []string
	outcome := errTableDown
	query := whole(topic)
	query.Convert = converter.Options{Value: converter.String(), OnBadRecord: converter.Skip}
	query.Convert.Decide = func(ctx context.Context, bad *converter.BadRecordError) error {
		assert.NoError(t, ctx.Err())
		letters = append(letters, string(bad.Value))
		return outcome
	}
	stream := openStream(t, openSource(t, b.Config()), query, batch.StreamOptions{})

	mb, err := stream.Next(t.Context())
	require.NoError(t, err)
	assert.NotContains(t, valuesOf(mb.Rows), "b")
	assert.LessOrEqual(t, mb.Positions()[tp(topic, 0)].Offset, int64(1))
	assert.Zero(t, mb.Skipped())
	err = mb.Commit(t.Context())
	assert.ErrorIs(t, err, batch.ErrIncomplete)
	assert.ErrorIs(t, err, errTableDown)
	assert.ErrorContains(t, err, "at offset 1")
	mb.Abandon()

	outcome = nil
	mb, err = stream.Next(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, valuesOf(mb.Rows))
	assert.NoError(t, mb.Commit(t.Context()))
	assert.Equal(t, []string{"\xff", "\xff"}, letters)

	query.Convert.OnBadRecord = converter.Keep
	assert.ErrorIs(t, query.Validate(), offsetrange.ErrInvalid)
}

type faultyDecoder func() arrow.Array

func (faultyDecoder) Type() arrow.DataType { return arrow.BinaryTypes.String }

func (d faultyDecoder) Decode(context.Context, converter.Input) (arrow.Array, []converter.Reject, error) {
	return d(), nil, nil
}

func TestAFaultInACallbackReachesTheCaller(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, "\xff")
	source := openSource(t, b.Config())
	for want, options := range map[string]converter.Options{
		"panic: in the decoder": {Value: faultyDecoder(func() arrow.Array { panic("in the decoder") })},
		"neither a column":      {Value: faultyDecoder(func() arrow.Array { return nil })},
		"panic: in the decision": {
			Value: converter.String(), OnBadRecord: converter.Skip,
			Decide: func(context.Context, *converter.BadRecordError) error { panic("in the decision") },
		},
	} {
		query := whole(topic)
		query.Convert = options
		rows := start(t, source, query)
		assert.False(t, rows.Next())
		assert.ErrorContains(t, rows.Err(), want)
	}
}
