package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/bench/eventpb"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
)

func TestCheckPassesOnlyTheEncodedEvents(t *testing.T) {
	c, err := newPlainCorpus(&lab{settings: settings{scale: 0.1}}, "Protobuf", encodeProtobuf)
	require.NoError(t, err)
	require.Len(t, c.batches, 2)
	decoder, err := newProtobufDecoder()
	require.NoError(t, err)
	convert, err := stages.New(converter.Options{Value: decoder, Columns: []string{"value"}})
	require.NoError(t, err)
	vt := generatedRacer("vtprotobuf", c, (*eventpb.Event).UnmarshalVTUnsafe)
	for _, r := range append(karrowRacers(c, decoder), vt, dynamicRacer(c), parallelRacer(c, convert, true, 2)) {
		assert.NoError(t, c.check(t.Context(), r), r.name)
	}

	assert.Error(t, c.check(t.Context(), generatedRacer("a wrong cell", c, func(e *eventpb.Event, payload []byte) error {
		err := e.UnmarshalVTUnsafe(payload)
		if e.Quantity == 7 {
			e.User.Country = "SE"
		}
		return err
	})))
	short := *c
	short.batches = c.batches[:1]
	assert.Error(t, c.check(t.Context(), decoderRacer("a missing batch", &short, decoder, true)))
}
