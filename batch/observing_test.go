package batch_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/tracing"
)

type trailKey struct{}

func trailOf(ctx context.Context) string {
	trail, _ := ctx.Value(trailKey{}).(string)
	return trail
}

// observer is a tracer and a log handler. It files what it hears under the trail in its context.
type observer struct {
	slog.Handler
	mu       sync.Mutex
	outcomes map[string]tracing.Outcome
	messages map[string]string
	panicsAt tracing.Kind
}

func newObserver() *observer {
	return &observer{Handler: slog.DiscardHandler, outcomes: map[string]tracing.Outcome{}, messages: map[string]string{}}
}

func (o *observer) Start(ctx context.Context, span tracing.Span) (context.Context, func(tracing.Outcome)) {
	if span.Kind == o.panicsAt {
		panic("in the tracer")
	}
	trail := trailOf(ctx) + "/" + span.Kind.String()
	return context.WithValue(ctx, trailKey{}, trail), func(outcome tracing.Outcome) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.outcomes[trail] = outcome
	}
}

func (*observer) Enabled(context.Context, slog.Level) bool { return true }

func (o *observer) Handle(ctx context.Context, record slog.Record) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.messages[record.Message] = trailOf(ctx)
	return nil
}

func TestSpansLogsAndStatisticsBelongToTheirRead(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, "gone")
	b.ProduceValues(topic, 0, `{"id":1,"blank":null}`, `{"id":2}`, `{`)
	b.DeleteRecords(topic, 0, 1)
	seen, config := newObserver(), b.Config()
	config.Tracer, config.Logger = seen, slog.New(seen)
	source := openSource(t, config)
	query := whole(topic)
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), OnBadRecord: converter.Skip}
	query.AllowDataLoss = true

	ctx := context.WithValue(t.Context(), trailKey{}, "request")
	stream, err := source.Stream(ctx, query, batch.StreamOptions{Resume: offsetrange.Positions{tp(topic, 0): {}}})
	require.NoError(t, err)
	defer stream.Close()
	mb, err := stream.Next(ctx)
	require.NoError(t, err)
	valuesOf(mb.Rows)
	require.NoError(t, mb.Commit(ctx))

	assert.Equal(t, int64(3), seen.outcomes["request/plan"].Offsets)
	assert.Equal(t, int64(3), seen.outcomes["request/plan/fetch"].Records)
	assert.Equal(t, int64(3), seen.outcomes["request/decode"].Records)
	assert.Equal(t, int64(3), seen.outcomes["request/commit"].Offsets)
	assert.Equal(t, "request", seen.messages["data loss"])
	assert.Equal(t, "request", seen.messages["connection opened"])
	assert.Equal(t, "request/decode", seen.messages["a JSON field has no column, as it has only been null or empty"])

	stats := mb.Stats()
	assert.Equal(t, []int64{2, 1, 1}, []int64{stats.Rows, stats.Batches, stats.BadRecords})
	assert.Equal(t, source.Stats().Cluster.Total, stats.Fetched)
	assert.Positive(t, stats.DecodeTime)

	other := start(t, source, whole(topic))
	valuesOf(other)
	assert.Equal(t, int64(3), other.Stats().Rows)
	assert.Equal(t, int64(3), other.Stats().Fetched.Records)
	assert.Equal(t, stats, mb.Stats())
}

func TestATracersPanicFailsTheRead(t *testing.T) {
	b := testbroker.New(t)
	topic, _ := fill(b, 1)
	for _, kind := range []tracing.Kind{tracing.Plan, tracing.Fetch, tracing.Decode} {
		tracer, config, query := newObserver(), b.Config(), whole(topic)
		tracer.panicsAt, config.Tracer, query.Convert.Value = kind, tracer, converter.String()
		rows, err := openSource(t, config).Read(t.Context(), query)
		if err == nil {
			assert.Empty(t, valuesOf(rows))
			err = rows.Err()
		}
		assert.ErrorContains(t, err, "panic: in the tracer", kind)
	}
}

type panicking struct{ *observer }

func (panicking) Handle(context.Context, slog.Record) error { panic("in the handler") }

func TestALogHandlersPanicFailsTheRead(t *testing.T) {
	b := testbroker.New(t)
	topic, _ := fill(b, 1)
	config := b.Config()
	config.Logger = slog.New(panicking{newObserver()})
	rows := start(t, openSource(t, config), whole(topic))
	valuesOf(rows)
	assert.ErrorContains(t, rows.Err(), "panic: in the handler")
}

func TestADecodersWarningGoesToTheSourcesLogger(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, `{"digest":"0123456789abcdef0123456789abcdef"}`)
	seen, config, query := newObserver(), b.Config(), whole(topic)
	config.Logger = slog.New(seen)
	var err error
	query.Convert.Value, err = fromjson.For[struct {
		Digest []byte `json:"digest"`
	}]()
	require.NoError(t, err)
	rows := start(t, openSource(t, config), query)
	valuesOf(rows)
	require.NoError(t, rows.Err())
	assert.Contains(t, fmt.Sprint(seen.messages), "looks like hex")
}
