package cli

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/batch"
	_ "github.com/karrow-go/karrow/cluster/kerberos" // lets -F and -X ask for GSSAPI
	_ "github.com/karrow-go/karrow/cluster/mskiam"   // lets -F and -X ask for MSK IAM
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/group"
)

type connectionFlags struct {
	Brokers    []string `short:"b" placeholder:"HOST:PORT" help:"Brokers to start from. The port defaults to 9092."`
	Config     string   `short:"F" placeholder:"FILE" help:"A Java or librdkafka properties file."`
	Properties []string `name:"property" short:"X" sep:"none" placeholder:"KEY=VALUE" help:"A Kafka property or Spark option; can be repeated. Flags beat -X, which beats -F."`
	Isolation  *string  `enum:"committed,uncommitted" placeholder:"committed" help:"With uncommitted, the records of aborted and open transactions are read too."`
	Verbose    bool     `short:"v" help:"Write a debug log to stderr."`
}

// job merges -F, -X and the flags. Spark's options in -X go into the query and the stream.
// If they name the topics, it is a Spark job, and has Spark's defaults.
func (f *connectionFlags) job(proc *Process, groupID *string, streaming bool) (Job, error) {
	fromFile, fromX, err := f.properties()
	if err != nil {
		return Job{}, err
	}
	member, err := groupConfig(groupID, &fromFile, &fromX)
	if err != nil {
		return Job{}, err
	}
	mode := batch.SparkBatch
	if streaming {
		mode = batch.SparkStream
	}
	merged, err := batch.FromSparkProperties(fromFile, slices.Concat(fromX, f.flagProperties()), mode)
	if err != nil {
		return Job{}, err
	}
	if len(merged.Ignored) > 0 {
		proc.Warnf("-X: ignoring settings that have no effect here: %s", strings.Join(merged.Ignored, ", "))
	}
	if unknown := fromFile.Unknown(); len(unknown) > 0 {
		proc.Warnf("%s: ignoring settings that karrow does not use: %s", f.Config, strings.Join(unknown, ", "))
	}
	if len(merged.Cluster.Brokers) == 0 {
		return Job{}, Usagef("no broker is given: use -b HOST:PORT, or bootstrap.servers in -F or -X")
	}
	merged.Cluster.Logger = slog.New(noticeHandler{warningHandler{proc}})
	if f.Verbose {
		merged.Cluster.Logger = slog.New(slog.NewTextHandler(proc.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	merged.Stream.Group = member
	return Job{SparkSettings: merged, settings: []properties.List{fromFile, fromX}}, nil
}

func (f *connectionFlags) properties() (fromFile, fromX properties.List, err error) {
	if f.Config != "" {
		if fromFile, err = properties.Load(f.Config); err != nil {
			return nil, nil, err
		}
	}
	for _, pair := range f.Properties {
		property, err := properties.ParsePair(pair)
		if err != nil {
			return nil, nil, Usagef("-X: %w", err)
		}
		fromX = append(fromX, property)
	}
	return fromFile, fromX, nil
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

// groupConfig takes a member's settings out of -F and -X, if there is a group to join.
func groupConfig(id *string, fromFile, fromX *properties.List) (*group.Config, error) {
	if id == nil {
		return nil, nil
	}
	config, _, err := group.FromProperties(slices.Concat(*fromFile, *fromX))
	if err != nil {
		return nil, err
	}
	// A mistake in these has either been told, or been overridden.
	_, *fromFile, _ = group.FromProperties(*fromFile)
	_, *fromX, _ = group.FromProperties(*fromX)
	config.ID = *id
	return &config, config.Validate()
}
