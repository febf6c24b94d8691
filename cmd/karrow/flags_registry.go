package main

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/converter/registry"
)

type registryFlags struct {
	URL string `name:"registry" short:"r" placeholder:"URL" help:"The Schema Registry, such as https://user:password@host:8081."`
}

// client returns nil if none is needed. It does not connect yet.
func (f *registryFlags) client(needed bool, j *job, warnings *slog.Logger) (*registry.Client, error) {
	if !needed {
		if f.URL != "" {
			return nil, usagef("--registry needs --value registry or --key registry")
		}
		return nil, nil
	}
	sources := slices.Clone(j.settings)
	if f.URL != "" {
		sources = append(sources, properties.List{{Key: "schema.registry.url", Value: f.URL}})
	}
	merged, err := registry.FromProperties(slices.Concat(sources...))
	if err != nil {
		return nil, err
	}
	if merged.URL == "" {
		return nil, usagef("no schema registry is given: use -r URL, or schema.registry.url in -F or -X")
	}
	return registry.NewFromProperties(cmp.Or(j.config.Logger, warnings), sources...)
}
