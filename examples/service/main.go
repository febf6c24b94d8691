// Command service keeps a live count of a topic's records by key, and serves it
// over HTTP. It is ready once it has caught up with what the topic held at the start.
//
//	go run ./cmd/karrow demo --serve --port 9092 &
//	go run ./examples/service localhost:9092 orders localhost:8080 &
//	curl localhost:8080/ready localhost:8080/counts
//
// The counts live in memory, so there is no checkpoint: each start rebuilds them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: service BROKER TOPIC LISTEN_ADDRESS")
	}
	listener, err := net.Listen("tcp", os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, listener, cluster.Config{Brokers: []string{os.Args[1]}}, os.Args[2])
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

// serve runs until ctx ends, or the stream or the server fails.
func serve(ctx context.Context, listener net.Listener, config cluster.Config, topic string) error {
	source, err := batch.Open(config)
	if err != nil {
		return err
	}
	defer source.Close()

	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert.Columns = []string{"key"}
	stream, err := source.Stream(ctx, query, batch.StreamOptions{MaxOffsets: 100_000})
	if err != nil {
		return err
	}
	defer stream.Close()

	ctx, fail := context.WithCancelCause(ctx)
	counts := &tally{byKey: map[string]int64{}}
	server := &http.Server{Handler: routes(counts, stream.CaughtUp()), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { fail(server.Serve(listener)) }()

	fail(counts.follow(ctx, stream))
	return context.Cause(ctx)
}

type tally struct {
	mu    sync.Mutex
	byKey map[string]int64
}

// follow adds whole micro-batches, so that nobody sees a part of one.
func (t *tally) follow(ctx context.Context, stream *batch.Stream) error {
	for mb, err := range stream.All(ctx) {
		if err != nil {
			return err
		}
		added := map[string]int64{}
		for mb.Next() {
			keys := mb.Record().Column(0).(*array.Binary)
			for i := range keys.Len() {
				added[string(keys.Value(i))]++ // A copy, so that the map does not pin the batch.
			}
		}
		if err := mb.Err(); err != nil {
			return err
		}
		// Before the commit, which is what makes the stream caught up.
		t.add(added)
		if err := mb.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) add(counts map[string]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, count := range counts {
		t.byKey[key] += count
	}
}

func (t *tally) snapshot() map[string]int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.byKey)
}

func routes(counts *tally, caughtUp <-chan struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-caughtUp:
			w.WriteHeader(http.StatusNoContent)
		default:
			http.Error(w, "catching up", http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET /counts", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(counts.snapshot()) // It fails only if the client has left.
	})
	return mux
}
