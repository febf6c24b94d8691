package registry

import (
	"context"
	"errors"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/jsondecode"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

// Decoder returns a decoder whose type is the merger of the schemas that the
// records were written with. It drops no field. It serves for keys and for values.
func (c *Client) Decoder() converter.Learner { return learner{c} }

// DecoderFor returns a decoder into a type of the caller's choice, such as one
// from fromavro.TypeOf or ddl.Parse. Fields that the type lacks are skipped.
func (c *Client) DecoderFor(dataType arrow.DataType) (converter.Decoder, error) {
	return c.newDecoder(dataType, false)
}

type learner struct{ client *Client }

func (learner) Name() string { return "registry" }

func (learner) Type() arrow.DataType { return nil }

func (learner) ReadsHeaders() {}

func (learner) Decode(context.Context, converter.Input) (arrow.Array, []converter.Reject, error) {
	return nil, nil, errors.New("the records' type is not known yet: survey them, and decode with the result of WithType")
}

func (l learner) Survey(known arrow.DataType) converter.Survey { return newSurvey(l.client, known) }

func (l learner) WithType(learnt arrow.DataType) (converter.Decoder, error) {
	return l.client.newDecoder(learnt, true)
}

type decoder struct {
	client   *Client
	dataType arrow.DataType
	options  bindOptions
	idle     sync.Pool
}

// A worker serves one call of Decode at a time. All its bindings fill one column.
type worker struct {
	*router
	column   *typed.Column
	bindings map[*writer]appender
}

func (c *Client) newDecoder(dataType arrow.DataType, strict bool) (converter.Decoder, error) {
	if dataType == nil {
		return nil, invalid.Errorf("the registry's decoder was given no type")
	}
	if _, err := typed.New(dataType); err != nil {
		return nil, invalid.Errorf("the type for the registry's records: %w", err)
	}
	return &decoder{client: c, dataType: dataType, options: bindOptions{strict, jsondecode.NewWarnings(c.logger)}}, nil
}

func (*decoder) Name() string { return "registry" }

func (d *decoder) Type() arrow.DataType { return d.dataType }

func (*decoder) ReadsHeaders() {}

func (d *decoder) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	w, ok := d.idle.Get().(*worker)
	if !ok {
		column, err := typed.New(d.dataType)
		if err != nil {
			return nil, nil, err
		}
		w = &worker{newRouter(d.client), column, map[*writer]appender{}}
	}
	defer d.idle.Put(w)

	headers := headersOf(input)
	var (
		last    *writer // Most records have their predecessor's.
		binding appender
	)
	return w.column.Decode(ctx, input, func(row int, record []byte) error {
		from, payload, err := w.find(ctx, &headers, row, record)
		if err != nil {
			return err
		}
		if from != last {
			binding, err = w.binding(from, d.options)
			if err != nil {
				return typed.Fatal(unusable(from.id, err))
			}
			last = from
		}
		if err := binding.Append(payload); err != nil {
			return confirm(ctx, from, payload, err)
		}
		return nil
	})
}

func (w *worker) binding(from *writer, options bindOptions) (appender, error) {
	if known := w.bindings[from]; known != nil {
		return known, nil
	}
	binding, err := from.bind(w.column, options)
	if err == nil {
		w.bindings[from] = binding
	}
	return binding, err
}

// confirm lets a new field stop the read only if its record is a good one. A
// survey passes over the others, so that planning again would not help.
func confirm(ctx context.Context, from *writer, payload []byte, failure error) error {
	if _, ok := errors.AsType[*converter.NewFieldError](failure); !ok {
		return failure
	}
	reject, err := from.check(ctx, payload)
	switch {
	case err != nil:
		return typed.Fatal(err)
	case reject == nil:
		return failure
	case reject.Path == "":
		return reject.Err
	}
	return typed.InField(reject.Err, reject.Path)
}
