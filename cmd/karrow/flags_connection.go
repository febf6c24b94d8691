package main

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/offsetrange"
)

type connectionFlags struct {
	Brokers    []string `short:"b" placeholder:"HOST:PORT" help:"Brokers to connect to. One is enough."`
	Config     string   `short:"F" placeholder:"FILE" help:"A Java or librdkafka properties file."`
	Properties []string `name:"property" short:"X" sep:"none" placeholder:"KEY=VALUE" help:"A Kafka property or Spark option; can be repeated. Flags beat -X, which beats -F."`
	Isolation  *string  `enum:"committed,uncommitted" placeholder:"committed" help:"With uncommitted, the records of aborted and open transactions are read too."`
	Verbose    bool     `short:"v" help:"Write a debug log to stderr."`
}

// config merges -F, -X and the flags. Spark's options in -X go into the query.
func (f *connectionFlags) config(proc *process, query *batch.Query) (cluster.Config, error) {
	fromFile, err := f.fileProperties()
	if err != nil {
		return cluster.Config{}, err
	}
	fromX, err := f.extraProperties(query)
	if err != nil {
		return cluster.Config{}, err
	}
	config, err := slices.Concat(fromFile, fromX, f.flagProperties()).Config()
	if err != nil {
		return cluster.Config{}, err
	}
	if unknown := fromFile.Unknown(); len(unknown) > 0 {
		proc.warnf("%s: ignoring settings that karrow does not use: %s", f.Config, strings.Join(unknown, ", "))
	}
	if len(config.Brokers) == 0 {
		return cluster.Config{}, offsetrange.Invalidf("no broker is given: use -b HOST:PORT, or bootstrap.servers in -F or -X")
	}
	if f.Verbose {
		config.Logger = slog.New(slog.NewTextHandler(proc.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return config, nil
}

func (f *connectionFlags) fileProperties() (properties.List, error) {
	if f.Config == "" {
		return nil, nil
	}
	return properties.Load(f.Config)
}

func (f *connectionFlags) extraProperties(query *batch.Query) (properties.List, error) {
	var list properties.List
	for _, pair := range f.Properties {
		property, err := properties.ParsePair(pair)
		if err != nil {
			return nil, offsetrange.Invalidf("-X: %w", err)
		}
		list = append(list, property)
	}
	list, err := takeSparkOptions(list, query)
	if err != nil {
		return nil, err
	}
	if unknown := list.Unknown(); len(unknown) > 0 {
		return nil, offsetrange.Invalidf("-X: unknown setting %q", unknown[0])
	}
	return list, nil
}

func (f *connectionFlags) flagProperties() (list properties.List) {
	if len(f.Brokers) > 0 {
		list = append(list, properties.Property{Key: "bootstrap.servers", Value: strings.Join(f.Brokers, ",")})
	}
	if f.Isolation != nil {
		list = append(list, properties.Property{Key: "isolation.level", Value: "read_" + *f.Isolation})
	}
	return list
}
