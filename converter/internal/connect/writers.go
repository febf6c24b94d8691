package connect

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/cdc"
	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

const (
	// maxKeptBytes of schemas are kept compiled, and maxRecognised of their spellings known to
	// each goroutine. Beyond that all are forgotten, and learnt again as they come.
	maxKeptBytes  = 32 << 20
	maxRecognised = 512

	space = " \t\r\n"
)

var errNoSchema = discreet.New("the record is not Kafka Connect's JSON with its schema, which is an object of only schema and payload; " +
	"json reads it as it is")

// A writer is one schema.
type writer struct {
	// written has the marks of package logical, and natural the types that they stand for. Either may have no type.
	written, natural arrow.Field
	// infers says that the payloads alone tell some of the type.
	infers bool
	// identity is the same for schemas of one type.
	identity string
	// err is the fault of each of its records.
	err error
}

// writers compiles each distinct schema once. It is safe for concurrent use.
type writers struct {
	ofChanges bool

	mu     sync.Mutex
	byText map[string]*writer
	bytes  int
}

func (ws *writers) of(text []byte) *writer {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.byText[string(text)]; w != nil {
		return w
	}
	if ws.byText == nil || ws.bytes > maxKeptBytes {
		ws.byText, ws.bytes = map[string]*writer{}, 0
	}
	w := ws.compile(text)
	ws.byText[string(text)] = w
	ws.bytes += len(text)
	return w
}

func (ws *writers) compile(text []byte) *writer {
	w := &writer{infers: string(text) == "null"}
	var err error
	switch {
	case w.infers && ws.ofChanges:
		w.written = cdc.Bare()
	case w.infers:
		return w
	default:
		if w.written, err = parse(text); err != nil {
			return &writer{err: discreet.Or(fmt.Errorf("the record's schema cannot be used: %w", err), "the record's schema cannot be used")}
		}
		if ws.ofChanges {
			w.written, w.infers, err = cdc.FlatField(w.written)
		}
	}
	if err != nil {
		return &writer{err: err}
	}
	w.natural = logical.Resolve(w.written, logical.All)
	w.identity = fmt.Sprint(w.natural, w.infers)
	return w
}

// A splitter takes records apart. It serves one goroutine at a time.
//
// A producer repeats all that comes before the payload byte for byte. So a
// known schema is compared or hashed, and never scanned.
type splitter struct {
	writers *writers
	scanner jsonscan.Scanner
	last    head
	heads   map[string]head
	lengths []int // of the heads
}

// A head is the start of a record, up to its payload.
type head struct {
	text string
	*writer
}

func (s *splitter) split(record []byte) (*writer, []byte, error) {
	if s.last.writer == nil || len(record) < len(s.last.text) || string(record[:len(s.last.text)]) != s.last.text {
		known, isKnown := s.recognise(record)
		if !isKnown {
			return s.scan(record)
		}
		s.last = known
	}
	return s.last.payloadOf(record)
}

func (h head) payloadOf(record []byte) (*writer, []byte, error) {
	payload, isClosed := bytes.CutSuffix(bytes.TrimRight(record[len(h.text):], space), []byte("}"))
	if !isClosed {
		return nil, nil, errNoSchema
	}
	return h.writer, payload, h.err
}

func (s *splitter) recognise(record []byte) (head, bool) {
	const end = `ad":`
	for _, length := range s.lengths {
		if length < len(record) && string(record[length-len(end):length]) == end {
			if known, isKnown := s.heads[string(record[:length])]; isKnown {
				return known, true
			}
		}
	}
	return head{}, false
}

func (s *splitter) remember(text []byte, w *writer) {
	if s.heads == nil || len(s.heads) == maxRecognised {
		s.heads, s.lengths = map[string]head{}, nil
	}
	s.last = head{string(text), w}
	s.heads[s.last.text] = s.last
	if !slices.Contains(s.lengths, len(text)) {
		s.lengths = append(s.lengths, len(text))
	}
}

// scan takes the two members in either order. A change event may be without them.
func (s *splitter) scan(record []byte) (*writer, []byte, error) {
	if s.writers.ofChanges && !bytes.Contains(record, []byte(`"payload"`)) {
		return s.unwrapped(record)
	}
	i, err := s.scanner.Load(record)
	if err != nil {
		return nil, nil, err
	}
	if s.scanner.Text[i] != '{' {
		return s.unwrapped(record)
	}
	var w *writer
	var payload []byte
	i, more := s.scanner.Open(i, '}')
	for more {
		name, at, err := s.scanner.Key(i)
		if err != nil {
			return nil, nil, err
		}
		isSchema, isPayload := string(name) == "schema" && w == nil, string(name) == "payload" && payload == nil
		if isPayload && w != nil {
			s.remember(bytes.TrimRight(record[:at], space), w)
			return s.last.payloadOf(record)
		}
		if !isSchema && !isPayload {
			return s.unwrapped(record)
		}
		end, err := s.scanner.Skip(at, 0)
		if err != nil {
			return nil, nil, err
		}
		if isSchema {
			w = s.writers.of(record[at:end])
		} else {
			payload = record[at:end]
		}
		if i, more, err = s.scanner.Next(end, '}'); err != nil {
			return nil, nil, err
		}
	}
	if err := s.scanner.End(i); err != nil {
		return nil, nil, err
	}
	if w == nil || payload == nil {
		return nil, nil, errNoSchema
	}
	return w, payload, w.err
}

var bareChanges = (&writers{ofChanges: true}).compile([]byte("null"))

func (s *splitter) unwrapped(record []byte) (*writer, []byte, error) {
	if !s.writers.ofChanges {
		return nil, nil, errNoSchema
	}
	return bareChanges, record, nil
}

// isNull is true of the payload that Connect takes for no value at all.
func isNull(payload []byte) bool { return string(bytes.Trim(payload, space)) == "null" }
