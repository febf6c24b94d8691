// Command aggregate keeps each customer's total in SQLite, and counts every order exactly
// once. Run several copies on one database; stop, freeze or kill any at any time.
//
//	go run . localhost:9092 orders totals.db
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "modernc.org/sqlite"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

type order struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

const (
	tables = `CREATE TABLE IF NOT EXISTS totals (customer TEXT PRIMARY KEY, cents INTEGER);
		CREATE TABLE IF NOT EXISTS positions (topic TEXT, part INTEGER, position TEXT, PRIMARY KEY (topic, part))`
	loadPositions = `SELECT json_group_object(topic, json(parts))
		FROM (SELECT topic, json_group_object(CAST(part AS TEXT), json(position)) AS parts FROM positions GROUP BY topic)`
	addPositions = `INSERT OR IGNORE INTO positions SELECT t.key, p.key, p.value FROM json_each(?) t, json_each(t.value) p`
	movePosition = `UPDATE positions SET position = ? WHERE topic = ? AND part = ? AND position = ? RETURNING 1`
	addTotals    = `INSERT INTO totals SELECT key, value FROM json_each(?) WHERE true ON CONFLICT DO UPDATE SET cents = cents + excluded.cents`
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: aggregate BROKER TOPIC DATABASE")
	}
	stopping, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	member := group.Config{ID: "totals-of-" + os.Args[2], SessionTimeout: 6 * time.Second, HeartbeatInterval: 500 * time.Millisecond}
	if err := run(stopping, cluster.Config{Brokers: os.Args[1:2]}, member, os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

// run finishes its micro-batch when stopping ends.
func run(stopping context.Context, config cluster.Config, member group.Config, topic, path string) error {
	ctx := context.WithoutCancel(stopping)
	decoder, decoderErr := fromjson.For[order]()
	source, sourceErr := batch.Open(config)
	db, dbErr := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	if err := errors.Join(decoderErr, sourceErr, dbErr); err != nil {
		return err
	}
	defer source.Close()
	defer db.Close()
	if _, err := db.ExecContext(ctx, tables); err != nil {
		return err
	}

	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert.Value = decoder
	stream, err := source.Stream(ctx, query, batch.StreamOptions{Group: &member, Positions: store{db}})
	if err != nil {
		return err
	}
	defer stream.Close()
	context.AfterFunc(stopping, stream.Stop)
	for mb, err := range stream.All(ctx) {
		if err == nil {
			err = store{db}.apply(ctx, mb)
		}
		if errors.Is(err, sql.ErrNoRows) { // Another member has moved a position. The stream asks where to go on.
			mb.Abandon()
		} else if err != nil {
			return err
		}
	}
	return nil
}

type store struct{ db *sql.DB }

func (s store) Load(ctx context.Context) (positions offsetrange.Positions, err error) {
	var text []byte
	if err := s.db.QueryRowContext(ctx, loadPositions).Scan(&text); err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &positions)
	return positions, err
}

func (s store) Add(ctx context.Context, firsts offsetrange.Positions) error {
	_, err := s.db.ExecContext(ctx, addPositions, asJSON(firsts))
	return err
}

// apply stores a micro-batch's sums and its positions in one transaction.
func (s store) apply(ctx context.Context, mb *batch.MicroBatch) error {
	sums := map[string]int64{}
	for mb.Next() {
		orders, err := converter.Scan[order](mb.Record())
		if err != nil {
			return err
		}
		for _, o := range orders {
			sums[o.Customer] += o.Cents
		}
	}
	if err := mb.Err(); err != nil {
		return err
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After Commit it does nothing.
	for _, m := range mb.Moves() {
		if err := tx.QueryRowContext(ctx, movePosition, asJSON(m.Until), m.Topic, m.Partition, asJSON(m.From)).Scan(new(int)); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, addTotals, asJSON(sums)); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	return mb.Commit(ctx)
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value) // Positions and sums always can be.
	return string(text)
}
