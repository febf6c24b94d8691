package cli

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

// open opens the job's source, and serves its metrics if they are asked for. stop ends both.
func (f *metricsFlags) open(proc *Process, j Job, budget memoryBudget) (source *batch.Source, stop func(), err error) {
	if source, err = j.Open(budget); err != nil {
		return nil, nil, err
	}
	if f.Metrics == "" {
		return source, func() { source.Close() }, nil
	}
	listener, err := net.Listen("tcp", f.Metrics)
	if err != nil {
		source.Close()
		return nil, nil, Usagef("--metrics needs a free HOST:PORT, such as localhost:9464: %w", err)
	}
	if strings.HasSuffix(f.Metrics, ":0") { // only we know the port
		proc.Tellf("metrics are at http://%v/metrics", listener.Addr())
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(
		metrics.NewCollector(source), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	stopServing := proc.Serve(listener, routes, "metrics")
	return source, func() {
		stopServing()
		source.Close()
	}, nil
}

// Serve answers HTTP requests until stop is called. what is a plural, for the warning if it ends sooner.
func (p *Process) Serve(listener net.Listener, routes http.Handler, what string) (stop func()) {
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.Warnf("%s are no longer served: %v", what, err)
		}
	})
	return func() {
		_ = server.Close() // a request that is cut short is only missed
		serving.Wait()
	}
}
