// Package karrowotel makes OpenTelemetry spans of karrow's plans, fetches, decoding and commits.
package karrowotel

import (
	"context"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/karrow-go/karrow/tracing"
)

// New returns a tracer for cluster.Config. Its spans are children of the one in the
// caller's context, and are named "karrow plan", "karrow fetch" and so on.
func New(provider trace.TracerProvider) tracing.Tracer {
	return tracer{provider.Tracer("github.com/karrow-go/karrow/contrib/otel")}
}

type tracer struct{ spans trace.Tracer }

func (t tracer) Start(ctx context.Context, work tracing.Span) (context.Context, func(tracing.Outcome)) {
	kind, attributes := trace.SpanKindInternal, []attribute.KeyValue{attribute.String("messaging.system", "kafka")}
	switch work.Kind {
	case tracing.Fetch:
		kind, attributes = trace.SpanKindClient, append(attributes, attribute.String("karrow.broker", work.Broker))
	case tracing.Decode:
		attributes = append(attributes,
			attribute.String("messaging.destination.name", work.Partition.Topic),
			attribute.String("messaging.destination.partition.id", strconv.Itoa(int(work.Partition.Partition))))
	}
	ctx, span := t.spans.Start(ctx, "karrow "+work.Kind.String(),
		trace.WithTimestamp(work.Began), trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, func(outcome tracing.Outcome) {
		switch work.Kind {
		case tracing.Plan, tracing.Commit:
			span.SetAttributes(attribute.Int64("karrow.offsets", outcome.Offsets))
		case tracing.Fetch:
			span.SetAttributes(attribute.Int64("karrow.records", outcome.Records), attribute.Int64("karrow.bytes", outcome.Bytes))
		case tracing.Decode:
			span.SetAttributes(attribute.Int64("karrow.records", outcome.Records))
		}
		if outcome.Err != nil {
			span.RecordError(outcome.Err)
			span.SetStatus(codes.Error, outcome.Err.Error())
		}
		span.End()
	}
}
