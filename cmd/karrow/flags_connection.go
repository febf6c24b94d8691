package main

import (
	"log/slog"
	"slices"
	"strings"

	_ "github.com/karrow-go/karrow/cluster/mskiam" // lets -F and -X ask for MSK IAM
	"github.com/karrow-go/karrow/cluster/properties"
)

type connectionFlags struct {
	Brokers    []string `short:"b" placeholder:"HOST:PORT" help:"Brokers to start from. The port defaults to 9092."`
	Config     string   `short:"F" placeholder:"FILE" help:"A Java or librdkafka properties file."`
	Properties []string `name:"property" short:"X" sep:"none" placeholder:"KEY=VALUE" help:"A Kafka property or Spark option; can be repeated. Flags beat -X, which beats -F."`
	Isolation  *string  `enum:"committed,uncommitted" placeholder:"committed" help:"With uncommitted, the records of aborted and open transactions are read too."`
	Verbose    bool     `short:"v" help:"Write a debug log to stderr."`

	group *string // the command's -G
}

// job merges -F, -X and the flags. Spark's options in -X go into the query and the stream.
func (f *connectionFlags) job(proc *process, streaming bool) (job, error) {
	fromFile, err := f.fileProperties()
	if err != nil {
		return job{}, err
	}
	fromX, err := f.extraProperties()
	if err != nil {
		return job{}, err
	}
	member, err := groupConfig(f.group, &fromFile, &fromX)
	if err != nil {
		return job{}, err
	}
	j, err := sparkJob(proc, fromFile, slices.Concat(fromX, f.flagProperties()), streaming)
	if err != nil {
		return job{}, err
	}
	j.stream.Group = member
	j.settings = []properties.List{fromFile, fromX}
	if unknown := fromFile.Unknown(); len(unknown) > 0 {
		proc.warnf("%s: ignoring settings that karrow does not use: %s", f.Config, strings.Join(unknown, ", "))
	}
	if len(j.config.Brokers) == 0 {
		return job{}, usagef("no broker is given: use -b HOST:PORT, or bootstrap.servers in -F or -X")
	}
	if f.Verbose {
		j.config.Logger = slog.New(slog.NewTextHandler(proc.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return j, nil
}

func (f *connectionFlags) fileProperties() (properties.List, error) {
	if f.Config == "" {
		return nil, nil
	}
	return properties.Load(f.Config)
}

func (f *connectionFlags) extraProperties() (properties.List, error) {
	var list properties.List
	for _, pair := range f.Properties {
		property, err := properties.ParsePair(pair)
		if err != nil {
			return nil, usagef("-X: %w", err)
		}
		list = append(list, property)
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
