package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/kong"
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/contrib/iceberg"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/cli"
)

type tableFlags struct {
	Table             string            `required:"" placeholder:"NS.NAME" help:"The table. With {topic} or {record_type} in it, each gets its own."`
	To                string            `placeholder:"DIR|s3://BUCKET/PREFIX" help:"The warehouse. A directory alone also keeps the catalog, in catalog.db."`
	Catalog           string            `placeholder:"URL|FILE|glue" help:"A REST catalog, a SQLite file, or Glue."`
	CatalogProperty   map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"Such as credential, scope or rest.sigv4-enabled; can be repeated."`
	CatalogToken      string            `env:"KARROW_CATALOG_TOKEN" placeholder:"TOKEN" help:"A REST catalog's bearer token."`
	CatalogCredential string            `env:"KARROW_CATALOG_CREDENTIAL" placeholder:"ID:SECRET" help:"A REST catalog's OAuth2 client."`
}

// tables opens its catalog when the first table is asked for.
type tables struct {
	config iceberg.Config
	like   iceberg.Table

	once    sync.Once
	catalog *iceberg.Catalog
	err     error
}

func (f tableFlags) tables(like iceberg.Table) *tables {
	props := map[string]string{"token": f.CatalogToken, "credential": f.CatalogCredential}
	maps.DeleteFunc(props, func(_, value string) bool { return value == "" })
	maps.Copy(props, f.CatalogProperty)
	return &tables{like: like, config: iceberg.Config{Warehouse: f.To, Catalog: f.Catalog, Properties: props}}
}

func (t *tables) open(ctx context.Context) error {
	t.once.Do(func() {
		if t.config.Warehouse == "" && t.config.Catalog == "" {
			t.err = cli.Usagef("no catalog is given: use --to DIR, or --catalog")
			return
		}
		t.catalog, t.err = iceberg.OpenCatalog(ctx, t.config)
	})
	return t.err
}

func (t *tables) close() {
	if t.catalog != nil {
		_ = t.catalog.Close() // All that matters has been committed.
	}
}

func (t *tables) named(name table.Identifier) iceberg.Table {
	found := t.like
	found.Catalog, found.Name = t.catalog.Catalog, name
	return found
}

func partsOf(name string) ([]string, error) {
	parts := strings.Split(strings.TrimSpace(name), ".")
	if len(parts) < 2 || slices.Contains(parts, "") {
		return nil, cli.Usagef("%q is not a namespace and a table, as in shop.orders", name)
	}
	return parts, nil
}

// A dot in a topic's name would part a namespace from a table, and an escape would spoil its location.
var withinName = regexp.MustCompile(`[^\w-]`)

func (t *tables) place(flag, name string) cli.Place {
	spell := func(route export.Route) string {
		parts := strings.Split(strings.TrimSpace(name), ".")
		for i, part := range parts {
			if expanded := route.Expand(part); expanded != part {
				parts[i] = withinName.ReplaceAllString(expanded, "_")
			}
		}
		return strings.Join(parts, ".")
	}
	return cli.Place{Flag: flag, Name: name, Spell: spell, Open: func(ctx context.Context, route export.Route) (export.Store, error) {
		parts, err := partsOf(spell(route))
		if err != nil {
			return nil, err
		}
		if err := t.open(ctx); err != nil {
			return nil, err
		}
		return t.named(parts).Store(), nil
	}}
}

var placeholders = strings.NewReplacer(`\{topic\}`, ".+", `\{record_type\}`, ".+")

func (t *tables) matching(ctx context.Context, name string) (found []iceberg.Table, _ error) {
	parts, err := partsOf(name)
	if err == nil {
		err = t.open(ctx)
	}
	if err != nil {
		return nil, err
	}
	last := regexp.QuoteMeta(parts[len(parts)-1])
	if placeholders.Replace(last) == last {
		return []iceberg.Table{t.named(parts)}, nil
	}
	pattern := regexp.MustCompile("^" + placeholders.Replace(last) + "$")
	for name, err := range t.catalog.ListTables(ctx, parts[:len(parts)-1]) {
		if err != nil {
			return nil, fmt.Errorf("listing tables: %w", err)
		}
		if pattern.MatchString(name[len(name)-1]) {
			found = append(found, t.named(name))
		}
	}
	if len(found) == 0 {
		return nil, cli.Usagef("no table fits %s", name)
	}
	return found, nil
}

// upsertFlag takes a value only after an equals sign.
type upsertFlag struct {
	isSet bool
	paths []string
}

// IsBool implements [kong.BoolMapperValue].
func (*upsertFlag) IsBool() bool { return true }

// Decode implements [kong.MapperValue].
func (u *upsertFlag) Decode(ctx *kong.DecodeContext) error {
	u.isSet = true
	if ctx.Scan.Peek().Type != kong.FlagValueToken {
		return nil
	}
	u.paths = cli.Paths(strings.Split(ctx.Scan.Pop().String(), ","))
	if len(u.paths) == 0 {
		return errors.New("no column is named")
	}
	return nil
}
