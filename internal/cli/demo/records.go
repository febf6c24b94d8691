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

// The sample topics.
const (
	// Orders is JSON, and has OrderCount records.
	Orders = "orders"
	// Payments is Avro, in two versions as during a rollout.
	Payments = "payments"
	// Shipments is Protobuf.
	Shipments = "shipments"

	OrderCount = 10_000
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

// overADay spreads a topic's records evenly over the day before now. fill gives each its value.
func overADay(topic string, count int64, now time.Time, fill func(r *kgo.Record, orderID int64)) (records []*kgo.Record) {
	for i := range count {
		orderID := (i + 1) * OrderCount / count
		r := &kgo.Record{Topic: topic, Key: fmt.Appendf(nil, "order-%05d", orderID)}
		r.Timestamp = now.Add(-24 * time.Hour / time.Duration(count) * time.Duration(count-i))
		fill(r, orderID)
		records = append(records, r)
	}
	return records
}

// Avro's integers and lengths are what package binary calls varints.
func payments(now time.Time) []*kgo.Record {
	random := rand.New(rand.NewPCG(2, 2))
	return overADay(Payments, typedCount, now, func(r *kgo.Record, orderID int64) {
		version := uint32(paymentV1 + random.IntN(2))
		value := binary.AppendVarint(framed(version), orderID)
		value = binary.BigEndian.AppendUint16(binary.AppendVarint(value, 2), uint16(200+random.IntN(9000)))
		value = binary.AppendVarint(binary.AppendVarint(value, random.Int64N(3)), r.Timestamp.UnixMilli())
		if version == paymentV2 {
			value = append(binary.AppendVarint(value, 3), []string{"EUR", "GBP", "CHF"}[random.IntN(3)]...)
		}
		r.Value = value
	})
}

func shipments(now time.Time) []*kgo.Record {
	cities := []string{"Lisbon", "Zürich", "Kraków", "Leeds"}
	random := rand.New(rand.NewPCG(3, 3))
	return overADay(Shipments, typedCount, now, func(r *kgo.Record, orderID int64) {
		value := append(framed(shipment), 0) // the file's first message
		value = protowire.AppendVarint(protowire.AppendTag(value, 1, protowire.VarintType), uint64(orderID))
		value = protowire.AppendString(protowire.AppendTag(value, 2, protowire.BytesType), cities[random.IntN(len(cities))])
		for range 1 + random.IntN(2) {
			kilograms := float64(1+random.IntN(40)) / 4
			parcel := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(kilograms))
			value = protowire.AppendBytes(protowire.AppendTag(value, 3, protowire.BytesType), parcel)
		}
		r.Value = value
	})
}

func orders(now time.Time) []*kgo.Record {
	items := []string{"tea", "coffee", "cocoa", "honey", "oats", "crème brûlée"}
	channels := []string{"web", "app", "shop"}
	random := rand.New(rand.NewPCG(1, 1))
	return overADay(Orders, OrderCount, now, func(r *kgo.Record, orderID int64) {
		r.Key = fmt.Appendf(nil, "customer-%03d", random.IntN(500))
		r.Value = fmt.Appendf(nil, `{"id":%d,"item":%q,"quantity":%d,"price":%d.%02d}`,
			orderID, items[random.IntN(len(items))], 1+random.IntN(5), 2+random.IntN(18), random.IntN(100))
		r.Headers = []kgo.RecordHeader{{Key: "channel", Value: []byte(channels[random.IntN(len(channels))])}}
	})
}
