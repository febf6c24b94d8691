package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
)

var jsonSuite = suite{name: "json", about: "JSON to Arrow, one core", run: runJSON, brokerless: true}

// jsonEncoder writes an event as one line, so that a batch's bytes are also what
// the peers read. Go's quoting is JSON's for the events' text.
func jsonEncoder(shuffleKeys bool) func(*plainEvent) ([]byte, error) {
	random := rand.New(rand.NewPCG(3, 4))
	object := func(members ...string) string {
		if shuffleKeys {
			random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	f := fmt.Sprintf
	return func(e *plainEvent) ([]byte, error) {
		return []byte(object(
			f(`"id":%d`, e.ID), time.UnixMicro(e.At).UTC().Format(`"at":"2006-01-02T15:04:05.000000Z"`), f(`"kind":%q`, e.Kind),
			`"user":`+object(f(`"id":%d`, e.User.ID), f(`"name":%q`, e.User.Name), f(`"country":%q`, e.User.Country)),
			f(`"session":%q`, e.Session), f(`"url":%q`, e.URL), f(`"amount":%v`, e.Amount), f(`"quantity":%d`, e.Quantity),
			f(`"paid":%t`, e.Paid), `"tags":["`+strings.Join(e.Tags, `","`)+`"]`,
		) + "\n"), nil
	}
}

func newJSONDecoder() (converter.Decoder, error) {
	return fromjson.New(arrow.StructOf(eventSchema.Fields()...), fromjson.Options{})
}

const (
	simdjson  = "simdjson"
	arrowRust = "arrow-rs"
	duckDB    = "DuckDB"
	pyarrow   = "pyarrow"
	arrowJSON = "Arrow's JSONReader"
)

func runJSON(ctx context.Context, l *lab) error {
	inOrder, err := newPlainCorpus(l, "JSON, keys in order", jsonEncoder(false))
	if err != nil {
		return err
	}
	shuffled, err := newPlainCorpus(l, "JSON, shuffled keys", jsonEncoder(true))
	if err != nil {
		return err
	}
	err = raceJSON(ctx, l, inOrder, leads{simdjson: 1.3, duckDB: 2, pyarrow: 3, arrowJSON: 15})
	if err == nil {
		err = raceJSON(ctx, l, shuffled, leads{simdjson: 1, duckDB: 1})
	}
	for _, shape := range jsonShapes {
		if err == nil {
			err = raceJSON(ctx, l, shape.corpus(l), nil)
		}
	}
	return err
}

func raceJSON(ctx context.Context, l *lab, c *corpus, targets leads) (err error) {
	decoder, err := fromjson.New(c.want.DataType(), fromjson.Options{})
	if err != nil {
		return err
	}
	peers, err := startJSONPeers(ctx, c)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, peers.stop()) }()

	racers := append(karrowRacers(c, decoder), peers.racer(simdjson), peers.racer(arrowRust), peers.racer(duckDB), peers.racer(pyarrow))
	if _, ok := targets[arrowJSON]; ok { // it takes longer than all the others together
		racers = append(racers, jsonReaderRacer(c))
	}
	return l.printRace(ctx, c, racers, targets)
}

func jsonReaderRacer(c *corpus) racer {
	mem := new(recycler)
	return batchRacer(arrowJSON, c, func(_ context.Context, batch *array.Binary) (arrow.Array, error) {
		reader := array.NewJSONReader(bytes.NewReader(batch.ValueBytes()), eventSchema, array.WithChunk(-1), array.WithAllocator(mem))
		defer reader.Release()
		reader.Next()
		return array.RecordToStructArray(reader.Record()), reader.Err()
	})
}
