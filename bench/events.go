package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// An eventOf is the record of every decoding suite, whatever its format.
type eventOf[String, Long, Double, Int, Bool any] struct {
	ID   int64  `avro:"id"`
	At   int64  `avro:"at"` // microseconds
	Kind String `avro:"kind"`
	User struct {
		ID      Long   `avro:"id"`
		Name    String `avro:"name"`
		Country String `avro:"country"`
	} `avro:"user"`
	Session  String   `avro:"session"`
	URL      String   `avro:"url"`
	Amount   Double   `avro:"amount"`
	Quantity Int      `avro:"quantity"`
	Paid     Bool     `avro:"paid"`
	Tags     []string `avro:"tags"`
}

type (
	plainEvent    = eventOf[string, int64, float64, int32, bool]
	nullableEvent = eventOf[*string, *int64, *float64, *int32, *bool]
)

var eventType = arrow.StructOf(
	nullable("id", arrow.PrimitiveTypes.Int64),
	nullable("at", arrow.FixedWidthTypes.Timestamp_us),
	nullable("kind", arrow.BinaryTypes.String),
	nullable("user", arrow.StructOf(
		nullable("id", arrow.PrimitiveTypes.Int64),
		nullable("name", arrow.BinaryTypes.String),
		nullable("country", arrow.BinaryTypes.String))),
	nullable("session", arrow.BinaryTypes.String),
	nullable("url", arrow.BinaryTypes.String),
	nullable("amount", arrow.PrimitiveTypes.Float64),
	nullable("quantity", arrow.PrimitiveTypes.Int32),
	nullable("paid", arrow.FixedWidthTypes.Boolean),
	nullable("tags", arrow.ListOf(arrow.BinaryTypes.String)))

var eventSchema = arrow.NewSchema(eventType.Fields(), nil)

func nullable(name string, dataType arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dataType, Nullable: true}
}

func newPlainEvent(random *rand.Rand) *plainEvent {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	e := &plainEvent{
		ID: random.Int64N(1 << 40), At: firstTimestamp.UnixMicro() + random.Int64N(1<<36), Kind: pick(eventKinds...),
		Session: fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()),
		URL: fmt.Sprintf("https://shop.example/%s/%d?from=%s",
			pick("products", "search", "cart/items"), random.IntN(1e6), pick("home", "mail", "partner")),
		Amount: float64(random.IntN(1e5)) / 100, Quantity: random.Int32N(200), Paid: random.IntN(2) == 0,
	}
	e.User.ID, e.User.Country = random.Int64N(1e7), pick("NO", "BR", "JP", "US")
	e.User.Name = fmt.Sprint(pick("user", "customer", "guest", "kundé"), "-", e.User.ID)
	for range 1 + random.IntN(3) {
		e.Tags = append(e.Tags, pick("new", "sale", "mobile", "returning"))
	}
	return e
}

func newNullableEvent(random *rand.Rand) *nullableEvent {
	p := newPlainEvent(random)
	e := &nullableEvent{
		ID: p.ID, At: p.At, Kind: usually(random, p.Kind), Session: usually(random, p.Session), URL: usually(random, p.URL),
		Amount: usually(random, p.Amount), Quantity: usually(random, p.Quantity), Paid: usually(random, p.Paid), Tags: p.Tags,
	}
	e.User.ID, e.User.Name, e.User.Country = usually(random, p.User.ID), usually(random, p.User.Name), usually(random, p.User.Country)
	return e
}

// usually is nil one time in ten.
func usually[T any](random *rand.Rand, value T) *T {
	if random.IntN(10) == 0 {
		return nil
	}
	return &value
}

// eventBuilders is how the peers make Arrow columns of what they have decoded.
type eventBuilders struct {
	event, user                            *array.StructBuilder
	id, userID                             *array.Int64Builder
	at                                     *array.TimestampBuilder
	kind, name, country, session, url, tag *array.StringBuilder
	amount                                 *array.Float64Builder
	quantity                               *array.Int32Builder
	paid                                   *array.BooleanBuilder
	tags                                   *array.ListBuilder

	// lastSizes is the rows and bytes of each text column in the last batch.
	lastSizes map[*array.StringBuilder][2]int
	allValid  []bool
}

func newEventBuilders(mem memory.Allocator) *eventBuilders {
	event := array.NewStructBuilder(mem, eventType)
	field := event.FieldBuilder
	user, tags := field(3).(*array.StructBuilder), field(9).(*array.ListBuilder)
	return &eventBuilders{
		event: event, id: field(0).(*array.Int64Builder), at: field(1).(*array.TimestampBuilder), kind: field(2).(*array.StringBuilder),
		user: user, userID: user.FieldBuilder(0).(*array.Int64Builder),
		name: user.FieldBuilder(1).(*array.StringBuilder), country: user.FieldBuilder(2).(*array.StringBuilder),
		session: field(4).(*array.StringBuilder), url: field(5).(*array.StringBuilder), amount: field(6).(*array.Float64Builder),
		quantity: field(7).(*array.Int32Builder), paid: field(8).(*array.BooleanBuilder),
		tags: tags, tag: tags.ValueBuilder().(*array.StringBuilder), lastSizes: map[*array.StringBuilder][2]int{},
	}
}

// begin makes room for exactly so many rows, which lets the appends skip their checks.
func (b *eventBuilders) begin(rows int) {
	for len(b.allValid) < rows {
		b.allValid = append(b.allValid, true)
	}
	b.event.AppendValues(b.allValid[:rows])
	b.user.AppendValues(b.allValid[:rows])
	for text, last := range b.lastSizes {
		text.Reserve(last[0])
		text.ReserveData(last[1])
	}
}

func (b *eventBuilders) finish() arrow.Array {
	for _, text := range []*array.StringBuilder{b.kind, b.name, b.country, b.session, b.url, b.tag} {
		b.lastSizes[text] = [2]int{text.Len(), text.DataLen()}
	}
	return b.event.NewArray()
}

func (b *eventBuilders) appendRequired(id, at int64, tags []string) {
	b.id.UnsafeAppend(id)
	b.at.UnsafeAppend(arrow.Timestamp(at))
	b.tags.Append(true)
	for _, tag := range tags {
		b.tag.Append(tag)
	}
}

func (b *eventBuilders) appendPlain(e *plainEvent) {
	b.appendRequired(e.ID, e.At, e.Tags)
	b.kind.Append(e.Kind)
	b.userID.UnsafeAppend(e.User.ID)
	b.name.Append(e.User.Name)
	b.country.Append(e.User.Country)
	b.session.Append(e.Session)
	b.url.Append(e.URL)
	b.amount.UnsafeAppend(e.Amount)
	b.quantity.UnsafeAppend(e.Quantity)
	b.paid.UnsafeAppend(e.Paid)
}

func (b *eventBuilders) appendNullable(e *nullableEvent) {
	b.appendRequired(e.ID, e.At, e.Tags)
	appendOrNull(b.kind.Append, b.kind.AppendNull, e.Kind)
	appendOrNull(b.userID.UnsafeAppend, b.userID.AppendNull, e.User.ID)
	appendOrNull(b.name.Append, b.name.AppendNull, e.User.Name)
	appendOrNull(b.country.Append, b.country.AppendNull, e.User.Country)
	appendOrNull(b.session.Append, b.session.AppendNull, e.Session)
	appendOrNull(b.url.Append, b.url.AppendNull, e.URL)
	appendOrNull(b.amount.UnsafeAppend, b.amount.AppendNull, e.Amount)
	appendOrNull(b.quantity.UnsafeAppend, b.quantity.AppendNull, e.Quantity)
	appendOrNull(b.paid.UnsafeAppend, b.paid.AppendNull, e.Paid)
}

func appendOrNull[T any](appendValue func(T), appendNull func(), value *T) {
	if value == nil {
		appendNull()
	} else {
		appendValue(*value)
	}
}
