package registry

import (
	"context"
	"fmt"

	"github.com/karrow-go/karrow/converter/internal/protobuf"
)

// maxPaths bounds the message indexes that a route remembers, since one path has many spellings.
const maxPaths = 1024

// A router finds each record's writer. It serves one goroutine at a time, and
// remembers what it has found, so that good records take no lock.
type router struct {
	client *Client
	routes map[schemaID]*route
	last   *route
}

type route struct {
	*schema
	byIndexes map[string]*writer
}

func newRouter(client *Client) *router { return &router{client: client, routes: map[schemaID]*route{}} }

// find returns a record's writer, and the record without its framing. An error is
// the record's unless it is a fatal one.
func (r *router) find(ctx context.Context, headers *headers, row int, record []byte) (w *writer, payload []byte, err error) {
	framed, inHeader := headers.find(row)
	if !inHeader {
		framed = record
	}
	id, rest, err := readID(framed)
	if err != nil {
		return nil, nil, headers.blame(inHeader, err)
	}
	found, err := r.route(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	w = found.only
	if w == nil {
		var indexes []byte
		if !inHeader || len(rest) > 0 {
			indexes, rest, err = protobuf.SplitIndexes(rest)
			if err != nil {
				return nil, nil, headers.blame(inHeader, err)
			}
		}
		w, err = found.writerAt(indexes)
		if err != nil {
			return nil, nil, err
		}
	}
	if !inHeader {
		return w, rest, nil
	}
	if len(rest) > 0 {
		return nil, nil, headers.blame(true, fmt.Errorf("%d bytes follow the schema ID", len(rest)))
	}
	return w, record, nil
}

func (r *router) route(ctx context.Context, id schemaID) (*route, error) {
	if r.last != nil && r.last.id == id {
		return r.last, nil
	}
	found := r.routes[id]
	if found == nil {
		fetched, err := r.client.schema(ctx, id)
		if err != nil {
			return nil, err
		}
		found = &route{schema: fetched, byIndexes: map[string]*writer{}}
		r.routes[id] = found
	}
	r.last = found
	return found, nil
}

func (r *route) writerAt(indexes []byte) (*writer, error) {
	if w := r.byIndexes[string(indexes)]; w != nil {
		return w, nil
	}
	w, err := r.message(indexes)
	if err == nil && len(r.byIndexes) < maxPaths {
		r.byIndexes[string(indexes)] = w
	}
	return w, err
}
