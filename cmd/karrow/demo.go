package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/karrow-go/karrow/cmd/karrow/internal/demo"
	"github.com/karrow-go/karrow/internal/cli"
	"github.com/karrow-go/karrow/internal/cli/safetext"
)

type demoCommand struct {
	Serve        bool   `help:"Print the broker's address and keep it running until Ctrl-C."`
	Port         uint16 `placeholder:"N" help:"The loopback port to listen on. Default: any free one."`
	RegistryPort uint16 `placeholder:"N" help:"The same for the schema registry."`
	Output       string `short:"o" default:"karrow-demo.parquet" help:"The Parquet file to write."`
}

func (c *demoCommand) Run(ctx context.Context, proc *cli.Process) error {
	broker, err := demo.Start(ctx, int(c.Port))
	if err != nil {
		return err
	}
	defer broker.Close()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", c.RegistryPort))
	if err != nil {
		return fmt.Errorf("starting the demo registry: %w", err)
	}
	defer proc.Serve(listener, demo.Registry(), "schemas")()
	addr, registryURL := broker.ListenAddrs()[0], "http://"+listener.Addr().String()
	fmt.Fprintf(proc.Stderr, "An in-memory broker on %s holds the last 24 hours of three topics, each in %d partitions:\n"+
		"%s (%s JSON records), %s (two versions of Avro) and %s (Protobuf), with a schema registry on %s.\n",
		addr, demo.Partitions, demo.Orders, humanize.Comma(demo.OrderCount), demo.Payments, demo.Shipments, registryURL)

	read := func(topic string, flags ...string) []string {
		return append([]string{"read", "-b", addr, "-t", topic}, flags...)
	}
	orders := read(demo.Orders, "--key", "string", "--value", "json")
	payments := read(demo.Payments, "--value", "registry", "-r", registryURL, "--flatten")
	shipments := read(demo.Shipments, "--value", "registry", "-r", registryURL)
	if c.Serve {
		fmt.Fprint(proc.Stderr, "Ctrl-C stops it. In another terminal, try:\n\n")
		for _, args := range [][]string{orders, payments, shipments} {
			fmt.Fprintf(proc.Stderr, "  karrow %s --from 10m\n", strings.Join(args, " "))
		}
		fmt.Fprintln(proc.Stderr)
		if _, err := fmt.Fprintln(proc.Stdout, addr); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}

	for _, args := range [][]string{
		slices.Concat(orders, []string{"--columns", "partition,offset,key,value", "-n", "10", "--format", "table"}),
		slices.Concat(payments, []string{"--columns", "order_id,amount,currency,method,paid_at", "--where", "amount > 50", "-n", "5", "--format", "table"}),
		slices.Concat(shipments, []string{"--explode", "value.parcels", "--columns", "offset,index,value", "--drop", "value.city", "-n", "3", "--format", "jsonl"}),
		slices.Concat(orders, []string{"--headers", "--format", "parquet", "--output=" + c.Output}),
	} {
		fmt.Fprintf(proc.Stderr, "\n$ karrow %s\n", safetext.String(asTyped(args)))
		if err := program.Dispatch(ctx, args, proc); err != nil {
			return err
		}
	}
	fmt.Fprintf(proc.Stderr, "\nAll of %s is now in %s. To try your own commands, run: karrow demo --serve\n", demo.Orders, safetext.String(c.Output))
	return nil
}

// asTyped puts quotes around the arguments that have blanks.
func asTyped(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if strings.Contains(word, " ") {
			words[i] = `"` + word + `"`
		}
	}
	return strings.Join(words, " ")
}
