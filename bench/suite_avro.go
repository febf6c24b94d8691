package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"

	hamba "github.com/hamba/avro/v2"
	twmb "github.com/twmb/avro"

	"github.com/karrow-go/karrow/converter/fromavro"
	"github.com/karrow-go/karrow/converter/registry"
)

var avroSuite = suite{name: "avro", about: "Avro to Arrow, one core", run: runAvro, brokerless: true}

// avroFraming is Confluent's, for schema 1.
const avroFraming = "\x00\x00\x00\x00\x01"

var plainAvro, nullableAvro = avroSchema(`%q`), avroSchema(`["null",%q]`)

// avroSchema describes an [eventOf], with most fields' types passed through format.
func avroSchema(format string) string {
	of := func(kind string) string { return fmt.Sprintf(format, kind) }
	return `{"type":"record","name":"Event","fields":[
		{"name":"id","type":"long"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"kind","type":` + of("string") + `},
		{"name":"user","type":{"type":"record","name":"User","fields":[
			{"name":"id","type":` + of("long") + `},
			{"name":"name","type":` + of("string") + `},
			{"name":"country","type":` + of("string") + `}]}},
		{"name":"session","type":` + of("string") + `},
		{"name":"url","type":` + of("string") + `},
		{"name":"amount","type":` + of("double") + `},
		{"name":"quantity","type":` + of("int") + `},
		{"name":"paid","type":` + of("boolean") + `},
		{"name":"tags","type":{"type":"array","items":"string"}}]}`
}

func avroEncoder[E any](schema, framing string) func(*E) ([]byte, error) {
	parsed := twmb.MustParse(schema)
	return func(e *E) ([]byte, error) { return parsed.AppendEncode([]byte(framing), e) }
}

func runAvro(ctx context.Context, l *lab) error {
	if err := raceAvro(ctx, l, "Avro, plain fields", plainAvro, newPlainEvent, (*eventBuilders).appendPlain, func(*plainEvent) {}); err != nil {
		return err
	}
	// A null clears its pointer. Setting them all again spares the peers an allocation for the next value.
	var spare plainEvent
	return raceAvro(ctx, l, "Avro, nullable fields", nullableAvro, newNullableEvent, (*eventBuilders).appendNullable, func(e *nullableEvent) {
		e.Kind, e.Session, e.URL, e.Amount, e.Quantity, e.Paid = &spare.Kind, &spare.Session, &spare.URL, &spare.Amount, &spare.Quantity, &spare.Paid
		e.User.ID, e.User.Name, e.User.Country = &spare.User.ID, &spare.User.Name, &spare.User.Country
	})
}

func raceAvro[E any](ctx context.Context, l *lab, title, schema string, newEvent func(*rand.Rand) *E, add func(*eventBuilders, *E), prepare func(*E)) error {
	bare, err := newCorpus(l, title, newEvent, add, avroEncoder[E](schema, ""))
	if err != nil {
		return err
	}
	framed, err := newCorpus(l, title, newEvent, add, avroEncoder[E](schema, avroFraming))
	if err != nil {
		return err
	}
	direct, err := fromavro.New(schema, fromavro.Options{Type: eventType})
	if err != nil {
		return err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"schema":%q}`, schema)
	}))
	defer server.Close()
	client, err := registry.New(registry.Config{URL: server.URL})
	if err != nil {
		return err
	}
	byRegistry, err := client.Decoder().WithType(eventType)
	if err != nil {
		return err
	}

	// Each peer decodes into one struct, again and again.
	peer := func(name string, unmarshal func([]byte, *E) error) racer {
		event := new(E)
		return builderRacer(name, bare, func(b *eventBuilders, payload []byte) error {
			prepare(event)
			err := unmarshal(payload, event)
			add(b, event)
			return err
		})
	}
	hambaSchema, hambaReader := hamba.MustParse(schema), hamba.NewReader(nil, 0)
	hambaPeer := peer("hamba/avro", func(payload []byte, event *E) error {
		hambaReader.Reset(payload).ReadVal(hambaSchema, event)
		return hambaReader.Error
	})
	twmbSchema, aliasInput := twmb.MustParse(schema), []twmb.Opt{twmb.AliasInput()}
	twmbPeer := peer("twmb/avro", func(payload []byte, event *E) error {
		_, err := twmbSchema.Decode(payload, event, aliasInput...)
		return err
	})
	racers := append(karrowRacers(bare, direct), decoderRacer("karrow, ReuseBuffers, registry", framed, byRegistry, true), hambaPeer, twmbPeer)
	return l.printRace(ctx, bare, racers, leads{hambaPeer.name: 3, twmbPeer.name: 3})
}
