package karrowio

import (
	"context"
	"reflect"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster/properties"
)

func init() { beam.RegisterType(reflect.TypeFor[Brokers]()) }

// Brokers is a [Cluster] given by addresses, a properties file, or both.
type Brokers struct {
	// Addresses is host:port of one or more brokers. It beats the file's.
	Addresses []string
	// PropertiesFile is the path, on each worker, of a Java or librdkafka client's
	// settings, such as a mounted secret. Only the path is stored in the pipeline.
	PropertiesFile string
}

// Open implements [Cluster], with the default pool.
func (b Brokers) Open(ctx context.Context) (*batch.Source, error) {
	var settings properties.List
	if b.PropertiesFile != "" {
		var err error
		if settings, err = properties.Load(b.PropertiesFile); err != nil {
			return nil, err
		}
		if unknown := settings.Unknown(); len(unknown) > 0 {
			log.Warnf(ctx, "%s: ignoring the settings %q", b.PropertiesFile, unknown)
		}
	}
	if len(b.Addresses) > 0 {
		settings = append(settings, properties.Property{Key: "bootstrap.servers", Value: strings.Join(b.Addresses, ",")})
	}
	config, err := settings.Config()
	if err != nil {
		return nil, err
	}
	return batch.Open(config)
}
