// Command read counts the records and value bytes in each partition of a topic.
//
//	go run ./cmd/karrow demo --serve --port 9092 &
//	go run ./examples/read localhost:9092 orders
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: read HOST:PORT TOPIC")
	}
	if err := summarize(context.Background(), os.Stdout, os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func summarize(ctx context.Context, out io.Writer, broker, topic string) error {
	source, err := batch.Open(cluster.Config{Brokers: []string{broker}})
	if err != nil {
		return err
	}
	defer source.Close()

	// Without From and Until, a query reads all that the topic holds now.
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert.Columns = []string{"value", "partition"}
	rows, err := source.Read(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()

	records, bytes := map[int32]int{}, map[int32]int{}
	for rows.Next() {
		rec := rows.Record() // Borrowed until the next call of Next; Retain keeps it.
		values, partitions := rec.Column(0).(*array.Binary), rec.Column(1).(*array.Int32)
		for i, partition := range partitions.Int32Values() {
			records[partition]++
			bytes[partition] += values.ValueLen(i)
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}

	for _, partition := range slices.Sorted(maps.Keys(records)) {
		fmt.Fprintf(out, "partition %d: %d records, %d bytes\n", partition, records[partition], bytes[partition])
	}
	return nil
}
