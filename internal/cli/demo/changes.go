package demo

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Changes has the events of a small table, as Debezium writes them with Connect's schemas.
const Changes = "shop.public.orders"

func changes(now time.Time) (records []*kgo.Record) {
	const (
		id       = `{"field":"id","type":"int32"}`
		image    = `"type":"struct","optional":true,"fields":[` + id + `,{"field":"state","type":"string","optional":true}]`
		source   = `{"field":"source","type":"struct","fields":[{"field":"ts_ms","type":"int64"},{"field":"lsn","type":"int64"}]}`
		envelope = `{"type":"struct","fields":[{"field":"before",` + image + `},{"field":"after",` + image + `},` + source + `,{"field":"op","type":"string"}]}`
	)
	for place, e := range []struct {
		op    string
		id    int
		state string
	}{{"c", 1, "placed"}, {"c", 2, "placed"}, {"u", 1, "paid"}, {"c", 3, "placed"}, {"d", 2, "placed"}, {"u", 1, "shipped"}} {
		before, after := "null", fmt.Sprintf(`{"id":%d,"state":%q}`, e.id, e.state)
		if e.op == "d" {
			before, after = after, before
		}
		records = append(records, &kgo.Record{
			Topic: Changes, Timestamp: now, Key: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[%s]},"payload":{"id":%d}}`, id, e.id),
			Value: fmt.Appendf(nil, `{"schema":%s,"payload":{"before":%s,"after":%s,"source":{"ts_ms":%d,"lsn":%d},"op":%q}}`,
				envelope, before, after, now.UnixMilli(), place+1, e.op),
		})
	}
	return records
}
