package karrowio_test

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/offsetrange"
)

type orders struct{ Topic string }

func init() { beam.RegisterType(reflect.TypeFor[orders]()) }

func (o orders) Query(context.Context) (query batch.Query, err error) {
	query.Topics = offsetrange.Topics(o.Topic)
	query.Convert.Value, err = fromjson.New(ddl.MustParse("country STRING, cents BIGINT"), fromjson.Options{})
	return query, err
}

func ExampleRead() {
	s := beam.NewPipeline().Root()
	cluster := karrowio.Brokers{PropertiesFile: "/var/run/secrets/kafka/client.properties"}
	batches, gaps := karrowio.Read(s, cluster, orders{Topic: "orders"})
	fmt.Println(batches.Type(), gaps.Type())
	// Output: arrow.Record offsetrange.Gap
}

func ExampleStream() {
	s := beam.NewPipeline().Root()
	cluster := karrowio.Brokers{Addresses: []string{"kafka:9092"}}
	batches, _ := karrowio.Stream(s, cluster, orders{Topic: "orders"}, karrowio.StreamOptions{Lateness: time.Minute})
	fmt.Println(batches.Type())
	// Output: arrow.Record
}

// backfill is both a query and a destination.
type backfill struct {
	Orders orders
	Until  time.Time
	Folder string
}

func init() { beam.RegisterType(reflect.TypeFor[backfill]()) }

func (b backfill) Query(ctx context.Context) (batch.Query, error) {
	query, err := b.Orders.Query(ctx)
	query.Until = offsetrange.At(b.Until)
	return query, err
}

func (b backfill) Destination(context.Context) (export.Store, export.Options, error) {
	return export.Dir(b.Folder), export.Options{PartitionBy: export.ByDate}, nil
}

func ExampleExport() {
	s := beam.NewPipeline().Root()
	job := backfill{orders{Topic: "orders"}, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC), "/mnt/shared/orders"}
	summary := karrowio.Export(s, karrowio.Brokers{Addresses: []string{"kafka:9092"}}, job, job)
	fmt.Println(summary.Type())
	// Output: export.Summary
}
