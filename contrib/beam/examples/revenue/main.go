// Command revenue is a Beam pipeline that sums a JSON topic of orders by item.
//
//	karrow demo --serve --port 9092 &
//	go run -tags prism ./examples/revenue -brokers localhost:9092 -topic orders -output revenue.txt
//
// The tag links the runner, which takes minutes to compile. For other runners,
// import their packages as prism.go does.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/offsetrange"
)

func init() {
	beam.RegisterType(reflect.TypeFor[orders]())
	beam.RegisterType(reflect.TypeFor[writeReport]())
	beam.RegisterFunction(sumBatch)
	beam.RegisterFunction(add)
}

func main() {
	brokers := flag.String("brokers", "localhost:9092", "`HOST:PORT` of one or more brokers, with commas")
	properties := flag.String("properties", "", "a client properties `FILE` on the workers")
	topic := flag.String("topic", "orders", "a topic of JSON objects with an item, a quantity and a price")
	output := flag.String("output", "revenue.txt", "the `FILE` that a worker writes")
	runner := flag.String("runner", "prism", "the Beam runner")
	flag.Parse()
	beam.Init()

	cluster := karrowio.Brokers{Addresses: strings.Split(*brokers, ","), PropertiesFile: *properties}
	if _, err := beam.Run(context.Background(), *runner, pipeline(cluster, *topic, *output)); err != nil {
		log.Fatal(err)
	}
}

func pipeline(cluster karrowio.Cluster, topic, output string) *beam.Pipeline {
	p, s := beam.NewPipelineWithRoot()
	batches, _ := karrowio.Read(s, cluster, orders{Topic: topic})
	totals := beam.CombinePerKey(s, add, beam.ParDo(s, sumBatch, batches))
	beam.ParDo0(s, &writeReport{Path: output}, beam.Impulse(s), beam.SideInput{Input: totals})
	return p
}

type orders struct{ Topic string }

func (o orders) Query(context.Context) (query batch.Query, err error) {
	query.Topics = offsetrange.Topics(o.Topic)
	query.Convert.Flatten, query.Convert.Columns = true, []string{"item", "quantity", "price"}
	query.Convert.Value, err = fromjson.New(ddl.MustParse("item STRING, quantity INT, price DECIMAL(9,2)"), fromjson.Options{})
	return query, err
}

// sumBatch gives Beam an element for each item of a batch, not for each row.
func sumBatch(record arrow.Record, emit func(item string, cents int64)) {
	items, quantities, prices := record.Column(0).(*array.String), record.Column(1).(*array.Int32), record.Column(2).(*array.Decimal128)
	sums := map[string]int64{}
	for i := range int(record.NumRows()) {
		if items.IsValid(i) && quantities.IsValid(i) && prices.IsValid(i) {
			sums[items.Value(i)] += int64(quantities.Value(i)) * int64(prices.Value(i).LowBits())
		}
	}
	for item, cents := range sums {
		emit(strings.Clone(item), cents) // or the key would keep its whole column alive
	}
}

func add(a, b int64) int64 { return a + b }

// writeReport stands in for a real sink, such as Beam's textio.
type writeReport struct{ Path string }

func (w *writeReport) ProcessElement(_ []byte, next func(item *string, cents *int64) bool) error {
	var lines []string
	var item string
	var cents int64
	for next(&item, &cents) {
		lines = append(lines, fmt.Sprintf("%q %.2f\n", item, float64(cents)/100))
	}
	slices.Sort(lines)
	return os.WriteFile(w.Path, []byte(strings.Join(lines, "")), 0o666)
}
