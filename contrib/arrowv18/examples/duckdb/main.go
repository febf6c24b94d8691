//go:build duckdb_arrow

package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/contrib/arrowv18"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/offsetrange"
)

func main() {
	broker := flag.String("broker", "localhost:9092", "a broker's `HOST:PORT`")
	topic := flag.String("topic", "orders", "a topic of JSON objects")
	since := flag.Duration("since", 0, "read only this far back")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: duckdb [-broker HOST:PORT] [-topic TOPIC] [-since 1h] 'SELECT ... FROM kafka'")
	}
	query := batch.Query{Topics: offsetrange.Topics(*topic)}
	query.Convert.Value = fromjson.Infer(fromjson.Options{})
	if *since > 0 {
		query.From = offsetrange.At(time.Now().Add(-*since))
	}
	if err := run(context.Background(), os.Stdout, cluster.Config{Brokers: []string{*broker}}, query, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, config cluster.Config, query batch.Query, statement string) error {
	source, err := batch.Open(config)
	if err != nil {
		return err
	}
	defer source.Close()
	rows, err := source.Read(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()

	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := load(ctx, conn, rows); err != nil {
		return err
	}
	result, err := conn.QueryContext(ctx, statement)
	if err != nil {
		return err
	}
	defer result.Close()
	return printRows(out, result)
}

// load fills the table kafka. A view of a reader can be scanned only once, so a
// statement that named the view twice would miss rows.
func load(ctx context.Context, conn *sql.Conn, rows *batch.Rows) error {
	batches, err := arrowv18.Reader(rows)
	if err != nil {
		return err
	}
	defer batches.Release()

	var dropView func()
	err = conn.Raw(func(driverConn any) error {
		arrow, err := duckdb.NewArrowFromConn(driverConn.(*duckdb.Conn))
		if err == nil {
			dropView, err = arrow.RegisterView(batches, "batches")
		}
		return err
	})
	if err != nil {
		return err
	}
	defer dropView()
	_, err = conn.ExecContext(ctx, "CREATE TABLE kafka AS FROM batches; DROP VIEW batches")
	if readErr := rows.Err(); readErr != nil {
		return readErr // DuckDB passes on only its text
	}
	return err
}

func printRows(out io.Writer, result *sql.Rows) error {
	names, err := result.Columns()
	if err != nil {
		return err
	}
	fmt.Fprintln(out, strings.Join(names, " "))
	values, targets := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return err
		}
		fmt.Fprintln(out, values...)
	}
	return result.Err()
}
