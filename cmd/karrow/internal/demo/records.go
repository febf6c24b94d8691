package demo

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
)

// The topics whose schemas are in the registry.
const (
	// Payments is Avro, in two versions as during a rollout.
	Payments = "payments"
	// Shipments is Protobuf.
	Shipments = "shipments"

	typedCount = 2_000
)

const (
	paymentV1 = iota + 1
	paymentV2
	shipment
)

const paymentSchema = `{"type":"record","name":"shop.Payment","fields":[
	{"name":"order_id","type":"long"},
	{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
	{"name":"method","type":{"type":"enum","name":"Method","symbols":["CARD","TRANSFER","CASH"]}},
	{"name":"paid_at","type":{"type":"long","logicalType":"timestamp-millis"}}%s]}`

var schemas = map[int]sr.Schema{
	paymentV1: {Schema: fmt.Sprintf(paymentSchema, "")},
	paymentV2: {Schema: fmt.Sprintf(paymentSchema, `,{"name":"currency","type":"string","default":"EUR"}`)},
	shipment: {Type: sr.TypeProtobuf, Schema: `syntax = "proto3";
		package shop;
		message Shipment {
			message Parcel { double kilograms = 1; }
			int64 order_id = 1;
			string city = 2;
			repeated Parcel parcels = 3;
		}`},
}

func framed(schemaID uint32) []byte { return binary.BigEndian.AppendUint32([]byte{0}, schemaID) }

// overADay spreads a topic's records evenly over the day before now.
func overADay(topic string, now time.Time, value func(orderID int64, at time.Time) []byte) []*kgo.Record {
	records := make([]*kgo.Record, typedCount)
	for i := range records {
		at, orderID := now.Add(-24*time.Hour/typedCount*time.Duration(typedCount-i)), int64(i+1)*OrderCount/typedCount
		records[i] = &kgo.Record{Topic: topic, Key: fmt.Appendf(nil, "order-%05d", orderID), Value: value(orderID, at), Timestamp: at}
	}
	return records
}

// Avro's integers and lengths are what package binary calls varints.
func payments(now time.Time) []*kgo.Record {
	random := rand.New(rand.NewPCG(2, 2))
	return overADay(Payments, now, func(orderID int64, at time.Time) []byte {
		version := uint32(paymentV1 + random.IntN(2))
		value := binary.AppendVarint(framed(version), orderID)
		value = binary.BigEndian.AppendUint16(binary.AppendVarint(value, 2), uint16(200+random.IntN(9000)))
		value = binary.AppendVarint(binary.AppendVarint(value, random.Int64N(3)), at.UnixMilli())
		if version == paymentV2 {
			value = append(binary.AppendVarint(value, 3), []string{"EUR", "GBP", "CHF"}[random.IntN(3)]...)
		}
		return value
	})
}

func shipments(now time.Time) []*kgo.Record {
	cities := []string{"Lisbon", "Zürich", "Kraków", "Leeds"}
	random := rand.New(rand.NewPCG(3, 3))
	return overADay(Shipments, now, func(orderID int64, _ time.Time) []byte {
		value := append(framed(shipment), 0) // the file's first message
		value = protowire.AppendVarint(protowire.AppendTag(value, 1, protowire.VarintType), uint64(orderID))
		value = protowire.AppendString(protowire.AppendTag(value, 2, protowire.BytesType), cities[random.IntN(len(cities))])
		for range 1 + random.IntN(2) {
			kilograms := float64(1+random.IntN(40)) / 4
			parcel := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(kilograms))
			value = protowire.AppendBytes(protowire.AppendTag(value, 3, protowire.BytesType), parcel)
		}
		return value
	})
}

// The topic of JSON orders, and the number of records in it.
const (
	Orders     = "orders"
	OrderCount = 10_000
)

// orders spreads the records evenly over the day before now.
func orders(now time.Time) []*kgo.Record {
	items := []string{"tea", "coffee", "cocoa", "honey", "oats", "crème brûlée"}
	channels := []string{"web", "app", "shop"}
	random := rand.New(rand.NewPCG(1, 1))

	records := make([]*kgo.Record, OrderCount)
	for i := range records {
		records[i] = &kgo.Record{
			Topic: Orders,
			Key:   fmt.Appendf(nil, "customer-%03d", random.IntN(500)),
			Value: fmt.Appendf(nil, `{"id":%d,"item":%q,"quantity":%d,"price":%d.%02d}`,
				i+1, items[random.IntN(len(items))], 1+random.IntN(5), 2+random.IntN(18), random.IntN(100)),
			Headers:   []kgo.RecordHeader{{Key: "channel", Value: []byte(channels[random.IntN(len(channels))])}},
			Timestamp: now.Add(-24 * time.Hour / OrderCount * time.Duration(OrderCount-i)),
		}
	}
	return records
}
