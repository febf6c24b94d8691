package karrowotel_test

import (
	"log"

	"go.opentelemetry.io/otel"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	karrowotel "github.com/karrow-go/karrow/contrib/otel"
)

func ExampleNew() {
	config := cluster.Config{Brokers: []string{"localhost:9092"}}
	config.Tracer = karrowotel.New(otel.GetTracerProvider())
	source, err := batch.Open(config)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
}
