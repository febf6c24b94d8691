package karrowio_test

import (
	"context"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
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
