// Command karrow reads Kafka topics as a table, JSON lines, CSV, Arrow or
// Parquet. docs/command.md is its manual.
package main

import (
	"github.com/karrow-go/karrow/internal/cli"
)

type commandLine struct {
	Demo       demoCommand           `cmd:"" help:"Try karrow on an embedded broker with sample topics."`
	Read       cli.ReadCommand       `cmd:"" help:"Read a range of records, or follow topics as a stream."`
	Plan       cli.PlanCommand       `cmd:"" help:"Show the ranges, offset counts and schema that read would use."`
	Export     cli.ExportCommand     `cmd:"" help:"Write records to Parquet files in a directory or S3, exactly once."`
	Status     cli.StatusCommand     `cmd:"" help:"Show how far an export, a checkpoint or a group is behind."`
	Iceberg    icebergCommand        `cmd:"" passthrough:"" help:"Export to Iceberg tables, by running karrow-iceberg."`
	Completion cli.CompletionCommand `cmd:"" help:"Print a script that completes commands and flags in a shell."`
	Version    cli.VersionCommand    `cmd:"" help:"Print karrow's version."`
}

const description = `karrow reads Kafka as Apache Arrow: every committed record in the range, once, or an error that names what is missing.

New here? Run "karrow demo". It needs no Kafka.`

var program = cli.Program[commandLine]{Name: "karrow", Description: description}

func main() { program.Main() }
