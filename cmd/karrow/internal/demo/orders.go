package demo

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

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
