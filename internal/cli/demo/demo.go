// Package demo runs an in-memory Kafka broker that holds sample topics.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// Partitions is the number of partitions of each sample topic.
const Partitions = 3

// Start starts a broker on the loopback port, or on a free one if that is 0, and fills its topics.
func Start(ctx context.Context, port int) (*kfake.Cluster, error) {
	cluster, err := kfake.NewCluster(kfake.Ports(port), kfake.SeedTopics(Partitions, Orders, Payments, Shipments, Changes))
	if err != nil {
		return nil, fmt.Errorf("starting the demo broker: %w", err)
	}
	now := time.Now()
	if err := produce(ctx, cluster, slices.Concat(orders(now), payments(now), shipments(now), changes(now))); err != nil {
		cluster.Close()
		return nil, fmt.Errorf("filling the demo broker: %w", err)
	}
	return cluster, nil
}

func produce(ctx context.Context, cluster *kfake.Cluster, records []*kgo.Record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// Expire deletes the oldest orders of the first partition, as retention would.
func Expire(ctx context.Context, addr string, count int64) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = kadm.NewClient(client).DeleteRecords(ctx, kadm.Offsets{Orders: {0: {Topic: Orders, At: count}}})
	return err
}

// Registry serves the sample topics' schemas by their IDs.
func Registry() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /schemas/ids/{id}", serveSchema)
	return routes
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
