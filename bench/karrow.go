package main

import (
	"context"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

var (
	karrowReusing  = karrowWith("karrow, ReuseBuffers", reader.Options{ReuseBuffers: true})
	karrowDefaults = karrowWith("karrow, defaults", reader.Options{})
)

func karrowWith(name string, options reader.Options) contestant {
	return contestant{name: name, run: func(ctx context.Context, j job, m *meter) error {
		src, err := batch.Open(cluster.Config{Brokers: j.Brokers, Dial: m.dial})
		if err != nil {
			return err
		}
		defer src.Close()

		rows, err := src.Read(ctx, batch.Query{Topics: offsetrange.Topics(j.Topic.Name), Options: options})
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			m.take(rows.Record())
		}
		return rows.Err()
	}}
}
