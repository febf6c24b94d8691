package export_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/offsetrange"
)

// One day of a JSON topic goes into hourly folders, however often this is run.
func ExampleRun() {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	check(err)
	defer broker.Close()
	ctx, day := context.Background(), time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	check(err)
	defer producer.Close()
	check(producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Timestamp: day.Add(time.Hour), Value: []byte(`{"id":1}`)}).FirstErr())
	dir, err := os.MkdirTemp("", "lake")
	check(err)
	defer os.RemoveAll(dir)

	source, err := batch.Open(cluster.Config{Brokers: broker.ListenAddrs()})
	check(err)
	defer source.Close()
	query := batch.Query{Topics: offsetrange.Topics("orders"), From: offsetrange.At(day), Until: offsetrange.At(day.AddDate(0, 0, 1))}
	query.Convert.Value = fromjson.Infer(fromjson.Options{})
	for range 2 {
		summary, err := export.Run(ctx, source, query, export.Dir(dir), export.Options{PartitionBy: export.ByHour})
		check(err)
		fmt.Println(summary.Rows, summary.AlreadyComplete)
	}
	// Output:
	// 1 false
	// 0 true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
