package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/converter/internal/avro"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const (
	// maxUnknown is how many IDs the registry may deny within unknownWindow. Only
	// it can tell garbage from a schema, so beyond that the read must fail.
	maxUnknown    = 1000
	unknownWindow = 10 * time.Minute
	// recheckAfter is for how long a denial is believed: the ID may yet be given out.
	recheckAfter = 30 * time.Second
	// lagRechecks gives a replica about half a second to learn of a new schema. Once
	// fewUnknown IDs have been denied, more are likely garbage, and nobody waits.
	lagRechecks = 4
	fewUnknown  = 8

	maxReferences = 1000
)

var errTooManyUnknown = fmt.Errorf("the records name over %d schema IDs that the registry does not have; "+
	"they are not in Confluent's framing, or this is the wrong registry", maxUnknown)

// cache holds the schemas that exist, for good, and a bounded set of IDs that do not.
type cache struct {
	avro avro.Parser

	mu       sync.Mutex
	schemas  map[schemaID]*schema
	unknown  map[schemaID]time.Time
	fetching map[schemaID]chan struct{}
}

func newCache() *cache {
	return &cache{schemas: map[schemaID]*schema{}, unknown: map[schemaID]time.Time{}, fetching: map[schemaID]chan struct{}{}}
}

// schema returns the schema with an ID. An error is the record's unless it is [typed.Fatal].
func (c *Client) schema(ctx context.Context, id schemaID) (*schema, error) {
	for {
		found, fetching, err := c.cache.claim(id, time.Now())
		if found != nil || err != nil {
			return found, err
		}
		if fetching == nil {
			break
		}
		select {
		case <-fetching:
		case <-ctx.Done():
			return nil, typed.Fatal(context.Cause(ctx))
		}
	}
	found, err := c.fetch(ctx, id)
	_, unknown := errors.AsType[unknownError](err)
	c.cache.settle(id, found, unknown, time.Now())
	if err != nil && !unknown {
		return nil, typed.Fatal(err)
	}
	return found, err
}

type unknownError struct{ id schemaID }

func (e unknownError) Error() string { return fmt.Sprintf("the registry has no %v", e.id) }

// Unwrap gives the same words for where a record must not be quoted, as an ID tells nothing of it.
func (e unknownError) Unwrap() error { return discreet.New(e.Error()) }

// claim returns what is known of an ID, or a channel that closes when another
// caller's request ends. If it returns nothing, the caller must fetch and settle.
func (c *cache) claim(id schemaID, now time.Time) (*schema, <-chan struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if found, fetching := c.schemas[id], c.fetching[id]; found != nil || fetching != nil {
		return found, fetching, nil
	}
	deniedAt, denied := c.unknown[id]
	if denied && now.Sub(deniedAt) < recheckAfter {
		return nil, nil, unknownError{id}
	}
	if !denied && len(c.unknown) > maxUnknown {
		maps.DeleteFunc(c.unknown, func(_ schemaID, at time.Time) bool { return now.Sub(at) >= unknownWindow })
		if len(c.unknown) > maxUnknown {
			return nil, nil, typed.Fatal(errTooManyUnknown)
		}
	}
	c.fetching[id] = make(chan struct{})
	return nil, nil, nil
}

// rechecks is how often to ask again before a denial of an ID is believed.
func (c *cache) rechecks(id schemaID, now time.Time) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	recent := 0
	for other, at := range c.unknown {
		if other == id {
			return 0
		}
		if now.Sub(at) < unknownWindow {
			recent++
		}
	}
	if recent >= fewUnknown {
		return 0
	}
	return lagRechecks
}

func (c *cache) settle(id schemaID, found *schema, unknown bool, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.fetching[id])
	delete(c.fetching, id)
	if found != nil {
		c.schemas[id] = found
		delete(c.unknown, id)
	} else if unknown {
		c.unknown[id] = now
	}
}

func (c *Client) fetch(ctx context.Context, id schemaID) (*schema, error) {
	source, err := c.ask(ctx, id.String(), c.cache.rechecks(id, time.Now()), func(api *sr.Client) (sr.Schema, error) {
		if id.isGUID {
			found, err := api.SchemaByGUID(ctx, id.guidText())
			return found.Schema, err
		}
		return api.SchemaByID(ctx, int(id.number))
	})
	if failure, ok := errors.AsType[*requestError](err); ok && failure.noSuchSchema {
		return nil, unknownError{id}
	} else if err != nil {
		return nil, err
	}
	references, err := c.references(ctx, source, map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, fmt.Errorf("a reference of %v: %w", id, err)
	}
	compiled, err := compile(ctx, &c.cache.avro, id, source, references)
	if err != nil {
		return nil, unusable(id, err)
	}
	return compiled, nil
}

// A reference is the text of a schema that another imports under name.
type reference struct{ name, text string }

// references returns those not seen yet, each after the ones that it needs.
func (c *Client) references(ctx context.Context, of sr.Schema, seen map[sr.SchemaReference]bool) ([]reference, error) {
	var all []reference
	for _, wanted := range of.References {
		if seen[wanted] {
			continue
		}
		seen[wanted] = true
		if len(seen) > maxReferences {
			return nil, fmt.Errorf("there are more than %d", maxReferences)
		}
		source, err := c.ask(ctx, fmt.Sprintf("version %d of %q", wanted.Version, wanted.Subject), lagRechecks, func(api *sr.Client) (sr.Schema, error) {
			// Records outlive the deletion of their schema's subjects.
			found, err := api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), wanted.Subject, wanted.Version)
			return found.Schema, err
		})
		if err != nil {
			return nil, err
		}
		needed, err := c.references(ctx, source, seen)
		if err != nil {
			return nil, err
		}
		all = append(append(all, needed...), reference{wanted.Name, source.Schema})
	}
	return all, nil
}
