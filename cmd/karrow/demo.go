package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/karrow-go/karrow/cmd/karrow/internal/demo"
	"github.com/karrow-go/karrow/internal/cli/safetext"
)

type demoCommand struct {
	Serve        bool   `help:"Print the broker's address and keep it running until Ctrl-C."`
	Port         uint16 `placeholder:"N" help:"The loopback port to listen on. Default: any free one."`
	RegistryPort uint16 `placeholder:"N" help:"The same for the schema registry."`
	Output       string `short:"o" default:"karrow-demo.parquet" help:"The Parquet file to write."`
}

func (c *demoCommand) Run(ctx context.Context, proc *process) error {
	broker, err := demo.Start(ctx, int(c.Port))
	if err != nil {
		return err
	}
	defer broker.Close()
	registry, err := demo.StartRegistry(ctx, int(c.RegistryPort))
	if err != nil {
		return err
	}
	defer registry.Close()
	fmt.Fprintf(proc.stderr, "An in-memory broker on %s holds the last 24 hours of three topics, each in %d partitions:\n"+
		"%s (%s JSON records), %s (two versions of Avro) and %s (Protobuf), with a schema registry on %s.\n",
		broker.Addr(), demo.Partitions, demo.Orders, humanize.Comma(demo.OrderCount), demo.Payments, demo.Shipments, registry.URL())

	read := func(topic string, flags ...string) []string {
		return append([]string{"read", "-b", broker.Addr(), "-t", topic}, flags...)
	}
	orders := read(demo.Orders, "--key", "string", "--value", "json")
	payments := read(demo.Payments, "--value", "registry", "-r", registry.URL(), "--flatten")
	shipments := read(demo.Shipments, "--value", "registry", "-r", registry.URL())
	if c.Serve {
		fmt.Fprint(proc.stderr, "Ctrl-C stops it. In another terminal, try:\n\n")
		for _, args := range [][]string{orders, payments, shipments} {
			fmt.Fprintf(proc.stderr, "  karrow %s --from 10m\n", strings.Join(args, " "))
		}
		fmt.Fprintln(proc.stderr)
		if _, err := fmt.Fprintln(proc.stdout, broker.Addr()); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}

	for _, args := range [][]string{
		slices.Concat(orders, []string{"--columns", "partition,offset,key,value", "-n", "10", "--format", "table"}),
		slices.Concat(payments, []string{"--columns", "order_id,amount,currency,method,paid_at", "-n", "5", "--format", "table"}),
		slices.Concat(shipments, []string{"--columns", "offset,value", "-n", "3", "--format", "jsonl"}),
		slices.Concat(orders, []string{"--headers", "--format", "parquet", "--output=" + c.Output}),
	} {
		fmt.Fprintf(proc.stderr, "\n$ karrow %s\n", safetext.String(strings.Join(args, " ")))
		if err := dispatch(ctx, args, proc); err != nil {
			return err
		}
	}
	fmt.Fprintf(proc.stderr, "\nAll of %s is now in %s. To try your own commands, run: karrow demo --serve\n", demo.Orders, safetext.String(c.Output))
	return nil
}
