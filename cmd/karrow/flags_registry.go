package main

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/converter/registry"
)

type registryFlags struct {
	URL string `name:"registry" short:"r" placeholder:"URL" help:"The Schema Registry, such as https://user:password@host:8081."`
}

// config is the one place where the registry's settings are put together.
func (f *registryFlags) config(j *job) (registry.Config, error) {
	settings := slices.Clone(j.settings)
	if f.URL != "" {
		settings = append(settings, properties.Property{Key: "schema.registry.url", Value: f.URL})
	}
	config, err := registry.FromProperties(settings)
	if strings.Contains(f.URL, "@") { // The flag's credentials beat those of -F and -X.
		config.Username, config.Password, config.Token = "", "", nil
	}
	return config, err
}

// client returns nil if none is needed. It does not connect yet.
func (f *registryFlags) client(needed bool, j *job, warnings *slog.Logger) (*registry.Client, error) {
	if !needed {
		if f.URL != "" {
			return nil, usagef("--registry needs --value registry or --key registry")
		}
		return nil, nil
	}
	config, err := f.config(j)
	if err != nil {
		return nil, err
	}
	if config.URL == "" {
		return nil, usagef("no schema registry is given: use -r URL, or schema.registry.url in -F or -X")
	}
	config.Logger = cmp.Or(j.config.Logger, warnings)
	return registry.New(config)
}
