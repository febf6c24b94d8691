package registry

import (
	"context"
	"errors"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/jsondecode"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/need"
)

// Decoder returns a decoder whose type is the merger of the schemas that the
// records were written with. It drops no field. It serves for keys and for values.
func (c *Client) Decoder() converter.Learner { return &learner{client: c} }

// DecoderFor returns a decoder into a type of the caller's choice, such as one
// from fromavro.TypeOf or ddl.Parse. Fields that the type lacks are skipped.
func (c *Client) DecoderFor(dataType arrow.DataType) (converter.Decoder, error) {
	return c.newDecoder(dataType, false, need.Fields{})
}

type learner struct {
	client *Client
	needs  need.Fields
	made   typed.Memo
}

func (*learner) Name() string { return "registry" }

func (*learner) Type() arrow.DataType { return nil }

func (*learner) ReadsHeaders() {}

func (*learner) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	if withType, isWrapped := handoff.From[converter.Decoder](ctx); isWrapped {
		return withType.Decode(ctx, input)
	}
	return nil, nil, errors.New("the records' type is not known yet: survey them, and decode with the result of WithType")
}

func (l *learner) Select(needs need.Fields) (converter.Decoder, error) {
	return &learner{client: l.client, needs: needs}, nil
}

func (l *learner) Survey(known arrow.DataType) converter.Survey {
	return newSurvey(l.client, known, l.needs)
}

func (l *learner) WithType(learnt arrow.DataType) (converter.Decoder, error) {
	return l.made.Decoder(learnt, l.needs, func() (converter.Decoder, error) { return l.client.newDecoder(learnt, true, l.needs) })
}

type decoder struct {
	*typed.Decoder
	client   *Client
	dataType arrow.DataType
	strict   bool
	selected typed.Memo
}

func (*decoder) ReadsHeaders() {}

func (d *decoder) Select(needs need.Fields) (converter.Decoder, error) {
	return d.selected.Decoder(d.dataType, needs, func() (converter.Decoder, error) { return d.client.newDecoder(d.dataType, d.strict, needs) })
}

func (c *Client) newDecoder(dataType arrow.DataType, strict bool, needs need.Fields) (converter.Decoder, error) {
	if dataType == nil {
		return nil, invalid.Errorf("the registry's decoder was given no type")
	}
	options := jsondecode.Options{Strict: strict, Warnings: jsondecode.NewWarnings(c.logger)}
	bind := func(column *typed.Column) (typed.Binding, error) {
		w := &worker{router: newRouter(c), target: target{column: column, options: options}, checker: checker{needs: needs}, bindings: map[*writer]appender{}}
		return w.begin, nil
	}
	decoding, err := typed.NewDecoder(typed.Codec{Name: "registry", Bind: bind}, dataType, needs)
	if err != nil {
		return nil, invalid.Errorf("the type for the registry's records: %w", err)
	}
	return &decoder{Decoder: decoding, client: c, dataType: dataType, strict: strict}, nil
}

// A worker serves one call of Decode at a time. All its bindings fill one column.
type worker struct {
	*router
	target
	bindings map[*writer]appender
	checker  checker
}

func (w *worker) begin(ctx context.Context, input converter.Input) typed.AppendRow {
	headers := headersOf(input)
	var (
		last    *writer // Most records have their predecessor's.
		binding appender
	)
	return func(row int, record []byte) error {
		from, payload, err := w.find(ctx, &headers, row, record)
		if err != nil {
			return err
		}
		if from != last {
			binding, err = w.binding(from)
			if err != nil {
				return typed.Fatal(unusable(from.id, err))
			}
			last = from
		}
		if err := binding.Append(payload); err != nil {
			return w.confirm(from, payload, err)
		}
		return nil
	}
}

func (w *worker) binding(from *writer) (appender, error) {
	if known := w.bindings[from]; known != nil {
		return known, nil
	}
	binding, err := w.bind(from)
	if err == nil {
		w.bindings[from] = binding
	}
	return binding, err
}

// confirm lets a new field stop the read only if its record is a good one. A
// survey passes over the others, so that planning again would not help.
func (w *worker) confirm(from *writer, payload []byte, failure error) error {
	if _, ok := errors.AsType[*converter.NewFieldError](failure); !ok {
		return failure
	}
	reject, err := w.checker.check(from, payload)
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
