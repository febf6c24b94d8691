package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/karrow-go/karrow/cmd/karrow/internal/demo"
	"github.com/karrow-go/karrow/cmd/karrow/internal/safetext"
)

type demoCommand struct {
	Serve  bool   `help:"Print the broker's address and keep it running until Ctrl-C."`
	Port   uint16 `placeholder:"N" help:"The loopback port to listen on. Default: any free one."`
	Output string `short:"o" default:"karrow-demo.parquet" help:"The Parquet file to write."`
}

func (c *demoCommand) Run(ctx context.Context, proc *process) error {
	broker, err := demo.Start(ctx, int(c.Port))
	if err != nil {
		return err
	}
	defer broker.Close()
	fmt.Fprintf(proc.stderr, "An in-memory broker on %s holds the topic %q: %s records of the last 24 hours, in %d partitions.\n",
		broker.Addr(), demo.Orders, humanize.Comma(demo.OrderCount), demo.Partitions)

	read := []string{"read", "-b", broker.Addr(), "-t", demo.Orders, "--key", "string", "--value", "string"}
	if c.Serve {
		fmt.Fprintf(proc.stderr, "Ctrl-C stops it. In another terminal, try:\n\n  karrow %s --from 10m\n\n", strings.Join(read, " "))
		if _, err := fmt.Fprintln(proc.stdout, broker.Addr()); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}

	for _, flags := range [][]string{
		{"--columns", "partition,offset,key,value", "-n", "10", "--format", "table"},
		{"--headers", "--format", "parquet", "--output=" + c.Output},
	} {
		args := slices.Concat(read, flags)
		fmt.Fprintf(proc.stderr, "\n$ karrow %s\n", safetext.String(strings.Join(args, " ")))
		if err := dispatch(ctx, args, proc); err != nil {
			return err
		}
	}
	fmt.Fprintf(proc.stderr, "\nThe whole topic is now in %s. To try your own commands, run: karrow demo --serve\n", safetext.String(c.Output))
	return nil
}
