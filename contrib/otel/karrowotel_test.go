package karrowotel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/karrow-go/karrow/batch"
	karrowotel "github.com/karrow-go/karrow/contrib/otel"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/karrowtest"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestAMicroBatchsSpansAreChildrenOfTheCallers(t *testing.T) {
	kafka := karrowtest.New(t)
	kafka.CreateTopic("orders", 1)
	kafka.Produce("orders", karrowtest.Values(0, "a", "b")...)
	recorder := tracetest.NewSpanRecorder()
	provider, config := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)), kafka.Config()
	config.Tracer = karrowotel.New(provider)
	source, err := batch.Open(config)
	require.NoError(t, err)
	defer source.Close()

	ctx, request := provider.Tracer("test").Start(t.Context(), "request")
	query := batch.Query{Topics: offsetrange.Topics("orders")}
	query.Convert.Value = converter.String()
	stream, err := source.Stream(ctx, query, batch.StreamOptions{})
	require.NoError(t, err)
	defer stream.Close()
	mb, err := stream.Next(ctx)
	require.NoError(t, err)
	for mb.Next() {
	}
	require.NoError(t, mb.Commit(ctx))

	spans := map[string][]attribute.KeyValue{}
	for _, span := range recorder.Ended() {
		assert.Equal(t, request.SpanContext(), span.Parent(), span.Name())
		spans[span.Name()] = append(spans[span.Name()], span.Attributes()...)
	}
	assert.Contains(t, spans["karrow plan"], attribute.Int64("karrow.offsets", 2))
	assert.Contains(t, spans["karrow fetch"], attribute.String("karrow.broker", config.Brokers[0]))
	assert.Contains(t, spans["karrow decode"], attribute.String("messaging.destination.name", "orders"))
	assert.Contains(t, spans["karrow commit"], attribute.Int64("karrow.offsets", 2))

	recorder.Reset()
	_, err = source.Read(ctx, batch.Query{Topics: offsetrange.Topics("missing")})
	require.Error(t, err)
	require.Len(t, recorder.Ended(), 1)
	assert.Equal(t, sdk.Status{Code: codes.Error, Description: err.Error()}, recorder.Ended()[0].Status())
}
