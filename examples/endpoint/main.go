// Command endpoint serves topics of JSON over HTTP, as Arrow streams.
//
//	go run ./cmd/karrow demo --serve --port 9092 &
//	go run ./examples/endpoint localhost:9092 localhost:8080 &
//	curl -o orders.arrows 'localhost:8080/topics/orders?last=100'
//
// A request may have from and until (RFC 3339) or last, and a SQL condition in where.
// It does not ask who is calling, so keep it behind something that does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/offsetrange"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: endpoint BROKER LISTEN_ADDRESS")
	}
	stopping, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := serve(stopping, os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

// serve finishes its open requests when stopping ends. They all share one source.
func serve(stopping context.Context, broker, address string) error {
	source, err := batch.Open(cluster.Config{Brokers: []string{broker}, Logger: slog.Default()})
	if err != nil {
		return err
	}
	defer source.Close()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	server := &http.Server{Handler: routes(source), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-stopping.Done():
		return server.Shutdown(context.Background())
	}
}

func routes(source *batch.Source) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /topics/{topic}", func(w http.ResponseWriter, r *http.Request) {
		query, err := queryOf(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		rows, err := source.Read(r.Context(), query) // A client that leaves cancels its read.
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		defer rows.Close()
		w.Header().Set("Content-Type", "application/vnd.apache.arrow.stream")
		if err := send(ipc.NewWriter(w, ipc.WithSchema(rows.Schema())), rows); err != nil {
			slog.WarnContext(r.Context(), "a response is cut short", "error", err, "rows", rows.Stats().Rows)
			panic(http.ErrAbortHandler) // An Arrow stream that only ends would pass for whole.
		}
	})
	return mux
}

func queryOf(r *http.Request) (batch.Query, error) {
	query := batch.Query{Topics: offsetrange.Topics(r.PathValue("topic"))}
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), Flatten: true, Where: r.FormValue("where")}
	for name, bound := range map[string]*offsetrange.Bound{"from": &query.From, "until": &query.Until} {
		if text := r.FormValue(name); text != "" {
			at, err := time.Parse(time.RFC3339, text)
			if err != nil {
				return query, err
			}
			*bound = offsetrange.At(at)
		}
	}
	if text := r.FormValue("last"); text != "" {
		count, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return query, err
		}
		query.From = offsetrange.Last(count)
	}
	return query, nil
}

func statusOf(err error) int {
	if _, unknown := errors.AsType[*cluster.UnknownTopicError](err); unknown {
		return http.StatusNotFound
	}
	if errors.Is(err, offsetrange.ErrInvalid) {
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func send(out *ipc.Writer, rows *batch.Rows) error {
	for rows.Next() {
		if err := out.Write(rows.Record()); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return out.Close()
}
