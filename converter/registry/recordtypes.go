package registry

import (
	"context"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

func (l *learner) RecordTypes(ctx context.Context, input converter.Input) ([]string, []converter.Reject, error) {
	return l.client.recordTypes(ctx, input)
}

func (d *decoder) RecordTypes(ctx context.Context, input converter.Input) ([]string, []converter.Reject, error) {
	return d.client.recordTypes(ctx, input)
}

func (c *Client) recordTypes(ctx context.Context, input converter.Input) ([]string, []converter.Reject, error) {
	router, headers := newRouter(c), headersOf(input)
	return typed.RecordTypes(ctx, input, func(row int, record []byte) (string, error) {
		from, payload, err := router.find(ctx, &headers, row, record)
		if err != nil {
			return "", err
		}
		if from.avro != nil {
			return from.avro.TypeOf(payload)
		}
		return from.name, nil
	})
}
