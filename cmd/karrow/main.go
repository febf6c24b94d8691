// Command karrow reads Kafka topics as a table, JSON lines, CSV, Arrow or
// Parquet. docs/command.md is its manual.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// stopGrace is how long a command may take to clean up after a signal.
const stopGrace = 5 * time.Second

type commandLine struct {
	Demo    demoCommand    `cmd:"" help:"Try karrow on an embedded broker with sample topics."`
	Read    readCommand    `cmd:"" help:"Read a range of records, or follow topics as a stream."`
	Plan    planCommand    `cmd:"" help:"Show the ranges, offset counts and schema that read would use."`
	Export  exportCommand  `cmd:"" help:"Write records to Parquet files exactly once, in a directory or in S3."`
	Version versionCommand `cmd:"" help:"Print karrow's version."`
}

const description = `karrow reads Kafka as Apache Arrow: every committed record in the range, once, or an error that names what is missing.

New here? Run "karrow demo". It needs no Kafka.`

func main() {
	// A closed pipe then fails the write, and the command ends in good order.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	proc := &process{stdout: os.Stdout, stderr: os.Stderr, setMemoryLimit: debug.SetMemoryLimit}
	// Cancelling cannot interrupt a write to a pipe that nobody reads.
	context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, func() { giveUp(proc) }) })

	code := run(ctx, os.Args[1:], proc)
	stop()
	os.Exit(code)
}

// giveUp ends a command that a signal has not stopped.
func giveUp(proc *process) {
	time.AfterFunc(time.Second, func() { os.Exit(exitInterrupted) }) // Stderr may be blocked too.
	proc.tellf("interrupted, and still busy after %v; the output may be incomplete", stopGrace)
	os.Exit(exitInterrupted)
}

func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // Asking for it would undo nohup.
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// run runs a command line and returns its exit code.
func run(ctx context.Context, args []string, proc *process) int {
	return proc.finish(ctx, dispatch(ctx, args, proc))
}

func dispatch(ctx context.Context, args []string, proc *process) error {
	switch {
	case len(args) == 0 || args[0] == "help":
		args = append([]string{"--help"}, args[min(1, len(args)):]...)
	case args[0] == "--version":
		args = append([]string{"version"}, args[1:]...)
	}
	var helped bool
	parser := kong.Must(new(commandLine),
		kong.Name("karrow"),
		kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.Writers(proc.stdout, proc.stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(proc),
	)
	command, err := parser.Parse(args)
	switch {
	case helped, errors.Is(err, syscall.EPIPE): // as in "karrow --help | head"
		return nil
	case err != nil:
		return usagef("%w (see --help)", err)
	}
	return command.Run()
}
