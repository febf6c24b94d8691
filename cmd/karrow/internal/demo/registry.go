package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// Registry serves the sample topics' schemas by their IDs. It listens on loopback only.
type Registry struct {
	server  http.Server
	url     string
	stopped chan struct{}
}

// StartRegistry starts one on the port, or on a free one if that is 0.
func StartRegistry(ctx context.Context, port int) (*Registry, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("starting the demo registry: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /schemas/ids/{id}", serveSchema)
	r := &Registry{
		server: http.Server{Handler: routes, ReadHeaderTimeout: time.Minute},
		url:    "http://" + listener.Addr().String(), stopped: make(chan struct{}),
	}
	go func() {
		defer close(r.stopped)
		_ = r.server.Serve(listener) // It ends by Close.
	}()
	return r, nil
}

func serveSchema(w http.ResponseWriter, request *http.Request) {
	id, _ := strconv.Atoi(request.PathValue("id"))
	w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	if schema, ok := schemas[id]; ok {
		_ = json.NewEncoder(w).Encode(schema) // A client that has left needs no answer.
		return
	}
	w.WriteHeader(http.StatusNotFound)
	fmt.Fprintf(w, `{"error_code":%d,"message":"Schema not found"}`, sr.ErrSchemaNotFound.Code)
}

// URL returns the registry's address.
func (r *Registry) URL() string { return r.url }

// Close stops the registry.
func (r *Registry) Close() {
	_ = r.server.Close() // There is nothing to save.
	<-r.stopped
}
