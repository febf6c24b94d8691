package main

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/converter/registry"
)

type registryFlags struct {
	URL string `name:"registry" short:"r" placeholder:"URL" help:"The Schema Registry, such as https://user:password@host:8081."`

	pairs []string // those of -X
}

// AfterApply is kong's hook. Credentials belong to the URL beside them, so -X must be told from -F.
func (f *registryFlags) AfterApply(parsed *kong.Context) error {
	for _, flag := range parsed.Flags() {
		if flag.Name == "property" {
			f.pairs, _ = parsed.FlagValue(flag).([]string)
		}
	}
	return nil
}

// sources gives the settings of -F, of -X and of -r.
func (f *registryFlags) sources(j *job) []properties.List {
	firstOfX := len(j.settings)
	for _, pair := range f.pairs {
		if p, err := properties.ParsePair(pair); err == nil && slices.Contains(j.settings, p) { // A group has taken its own out.
			firstOfX--
		}
	}
	sources := []properties.List{j.settings[:firstOfX], j.settings[firstOfX:]}
	if f.URL != "" {
		sources = append(sources, properties.List{{Key: "schema.registry.url", Value: f.URL}})
	}
	return sources
}

// client returns nil if none is needed. It does not connect yet.
func (f *registryFlags) client(needed bool, j *job, warnings *slog.Logger) (*registry.Client, error) {
	if !needed {
		if f.URL != "" {
			return nil, usagef("--registry needs --value registry or --key registry")
		}
		return nil, nil
	}
	sources := f.sources(j)
	merged, err := registry.FromProperties(slices.Concat(sources...))
	if err != nil {
		return nil, err
	}
	if merged.URL == "" {
		return nil, usagef("no schema registry is given: use -r URL, or schema.registry.url in -F or -X")
	}
	return registry.NewFromProperties(cmp.Or(j.config.Logger, warnings), sources...)
}
