package registry

import (
	"context"

	"github.com/karrow-go/karrow/converter"
)

// maxSelectors bounds what a route remembers, since one message's selector has many spellings.
const maxSelectors = 1024

// A router finds each record's writer. It serves one goroutine at a time, and
// remembers what it has found, so that good records take no lock.
type router struct {
	client   *Client
	routes   map[key]*route
	inflater inflater

	// These are for one batch.
	subject string
	headers headers
	names   *headerNames
	last    *route
}

type route struct {
	*schema
	bySelector map[string]*writer
}

func newRouter(client *Client) *router { return &router{client: client, routes: map[key]*route{}} }

// start readies it for a batch.
func (r *router) start(input converter.Input) *router {
	r.headers, r.names, r.subject, r.last = headersOf(input), valueHeaders, input.Topic+"-value", nil
	if input.IsKey {
		r.names, r.subject = keyHeaders, input.Topic+"-key"
	}
	if input.Topic == "" || r.client.kind != Confluent {
		r.subject = ""
	}
	return r
}

// find returns a record's writer, and the record without its framing, which lasts until the
// next call. An error is the record's unless it is a fatal one.
func (r *router) find(ctx context.Context, row int, record []byte) (w *writer, payload []byte, err error) {
	switch r.client.kind {
	case Confluent:
		return r.findConfluent(ctx, row, record)
	case Glue:
		return r.findGlue(ctx, record)
	}
	return r.findApicurio(ctx, row, record)
}

func (r *router) route(ctx context.Context, id schemaID) (*route, error) {
	if r.last != nil && r.last.schemaID == id {
		return r.last, r.last.err
	}
	wanted := key{id, r.subject}
	if id.isGUID() { // which means the same in all contexts
		wanted.subject = ""
	}
	found := r.routes[wanted]
	if found == nil {
		fetched, err := r.client.schema(ctx, wanted)
		if err != nil {
			return nil, err
		}
		found = &route{schema: fetched, bySelector: map[string]*writer{}}
		r.routes[wanted] = found
	}
	r.last = found
	return found, found.err
}

// writerAt returns the writer of one of a Protobuf schema's messages. A name is never taken
// for indexes, since those are too few for what a letter would count.
func (r *route) writerAt(selector []byte, find messageFinder) (*writer, error) {
	if w := r.bySelector[string(selector)]; w != nil {
		return w, nil
	}
	w, err := r.message(selector, find)
	if err == nil && len(r.bySelector) < maxSelectors {
		r.bySelector[string(selector)] = w
	}
	return w, err
}
