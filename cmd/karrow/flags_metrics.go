package main

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/metrics"
)

type metricsFlags struct {
	Metrics string `placeholder:"HOST:PORT" help:"Serve Prometheus metrics at /metrics on this address. Without a host, as in :9464, on every interface."`
}

// serve exposes the source's metrics, if they are asked for, until stop is called.
func (f *metricsFlags) serve(proc *process, source *batch.Source) (stop func(), err error) {
	if f.Metrics == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", f.Metrics)
	if err != nil {
		return nil, usagef("--metrics needs a free HOST:PORT, such as localhost:9464: %w", err)
	}
	if strings.HasSuffix(f.Metrics, ":0") { // only we know the port
		proc.tellf("metrics are at http://%v/metrics", listener.Addr())
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(
		metrics.NewCollector(source), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			proc.warnf("metrics are no longer served: %v", err)
		}
	})
	return func() {
		_ = server.Close() // a scrape that is cut short is only missed
		serving.Wait()
	}, nil
}
