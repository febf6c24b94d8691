package metrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/metrics"
)

func Example() {
	source, err := batch.Open(cluster.Config{Brokers: []string{"localhost:9092"}, ClientID: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(source))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	// A program would serve the handler. A scrape asks no broker.
	scrape := httptest.NewRecorder()
	handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "karrow_idle_") {
			fmt.Print(line)
		}
	}
	// Output: karrow_idle_connections_closed_total{client_id="billing"} 0
}
