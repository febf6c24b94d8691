package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const maxReferences = 1000

// The formats, as Confluent's and Glue's APIs name them.
const (
	formatAvro     = "AVRO"
	formatProtobuf = "PROTOBUF"
	formatJSON     = "JSON"
)

// A source is a schema as any kind of registry gives it.
type source struct {
	text, format string
	links        []link
	// encrypted says what its rules encrypt, or is empty.
	encrypted string
}

// A link leads to a schema that another imports under name.
type link struct {
	name, what string
	// version is 0 if it is no number.
	version int
	follow  question
}

// A reference is the text behind a link.
type reference struct{ name, text string }

// origin tells schemas apart, as an ID may stand for another one in each context.
type origin struct {
	schemaID
	digest [sha256.Size]byte
}

func originOf(id schemaID, root source, references []reference) origin {
	return origin{id, sha256.Sum256(fmt.Appendf(nil, "%q %q %q", root.format, root.text, references))}
}

func isMissing(err error) bool {
	failure, ok := errors.AsType[*requestError](err)
	return ok && failure.noSuchSchema
}

// fetch returns a schema even if that cannot be used. Its errors are as those of [Client.schema].
func (c *Client) fetch(ctx context.Context, id key) (*schema, error) {
	var q question
	switch c.kind {
	case Confluent:
		q = confluentSchema(ctx, id)
	case Glue:
		q = glueSchema(ctx, id.schemaID)
	default:
		q = apicurioSchema(ctx, id.schemaID, c.kind)
	}
	root, err := c.ask(ctx, id.String(), c.cache.rechecks(id, time.Now()), q)
	if isMissing(err) {
		return nil, missingError{discreet.New(fmt.Sprintf("the registry has no %v%s", id.schemaID, c.adviceOn(id.schemaID)))}
	}
	if err != nil {
		return nil, typed.Fatal(err)
	}
	r := resolver{client: c, root: root, seen: map[string]bool{}}
	if err := r.resolve(ctx, root); err != nil {
		err = fmt.Errorf("a reference of %v: %w", id.schemaID, err)
		if isMissing(err) || errors.Is(err, errTooManyReferences) {
			return nil, missingError{discreet.New(err.Error())}
		}
		return nil, typed.Fatal(err)
	}

	of := originOf(id.schemaID, root, r.found)
	if known := c.cache.share(of, nil); known != nil {
		return known, nil
	}
	compiled := compile(ctx, &c.cache.avro, of, root, r.found)
	if ctx.Err() != nil { // and not a fault of the schema's
		return nil, typed.Fatal(context.Cause(ctx))
	}
	if len(compiled.ignored) > 0 {
		c.warnings.Warn(ctx, typed.Ignoring(id.String(), compiled.ignored))
	}
	if root.encrypted != "" {
		c.warnings.Warn(ctx, fmt.Sprintf("%v has a rule that encrypts %s; karrow does not decrypt, and passes on what the producer wrote", id.schemaID, root.encrypted))
	}
	return c.cache.share(of, compiled), nil
}

func (c *Client) adviceOn(id schemaID) string {
	if c.kind == Confluent && id == (schemaID{}) {
		return "; if the ID has 8 bytes, this is Apicurio's framing, which --registry-kind apicurio reads"
	}
	return ""
}

var errTooManyReferences = fmt.Errorf("there are more than %d", maxReferences)

// A resolver keeps, as Confluent's Java does, the first reference of each name that it comes to.
type resolver struct {
	client *Client
	root   source
	seen   map[string]bool
	// found has each after the ones that it needs.
	found []reference
}

func (r *resolver) resolve(ctx context.Context, of source) error {
	for _, wanted := range of.links {
		name := cmp.Or(wanted.name, wanted.what)
		if r.seen[name] {
			continue
		}
		r.seen[name] = true
		if len(r.seen) > maxReferences {
			return errTooManyReferences
		}
		wanted = r.orRootsOwn(wanted)
		imported, err := r.client.ask(ctx, wanted.what, lagRechecks, wanted.follow)
		if err == nil {
			err = r.resolve(ctx, imported)
		}
		if err != nil {
			return err
		}
		r.found = append(r.found, reference{wanted.name, imported.text})
	}
	return nil
}

// orRootsOwn prefers a later version that a Protobuf schema asks for itself. That
// reads all that the earlier one does, and the fields that would otherwise be lost.
func (r *resolver) orRootsOwn(wanted link) link {
	at := slices.IndexFunc(r.root.links, func(own link) bool { return own.name == wanted.name })
	if r.root.format == formatProtobuf && at >= 0 && r.root.links[at].version > wanted.version {
		return r.root.links[at]
	}
	return wanted
}
