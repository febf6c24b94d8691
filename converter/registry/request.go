package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/logging"
)

// longestPause is the most that a registry may ask for in Retry-After, unless outages are retried for longer.
const longestPause = time.Minute

type address struct {
	url       string // without credentials
	http      *http.Client
	authorize func(*http.Request) error
	sign      func(*http.Request, []byte) error // or nil
	// isPatient says that the time for a request may grow.
	isPatient bool
}

// A request is a GET, unless it has a body.
type request struct {
	path   string // escaped, and with its query
	header http.Header
	body   []byte
}

type answer struct {
	header http.Header
	body   []byte
}

// A refusal is an answer with a status other than success.
type refusal struct {
	*sr.ResponseError
	header http.Header
}

func (r refusal) Unwrap() error { return r.ResponseError }

// pause is what Retry-After asks for, in seconds or as a time.
func (r refusal) pause(now time.Time) time.Duration {
	text := r.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if until, err := http.ParseTime(text); err == nil {
		return until.Sub(now)
	}
	return 0
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.StatusCode
	}
	return 0
}

func (a address) send(ctx context.Context, r request) (answer, error) {
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	outgoing, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(a.url, "/")+r.path, bytes.NewReader(r.body))
	if err != nil {
		return answer{}, err
	}
	outgoing.Header.Set("User-Agent", "karrow/"+cluster.Version())
	maps.Copy(outgoing.Header, r.header)
	if err := a.authorize(outgoing); err != nil {
		return answer{}, err
	}
	if a.sign != nil {
		if err := a.sign(outgoing, r.body); err != nil {
			return answer{}, signingError{err}
		}
	}
	response, err := a.http.Do(outgoing)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer{response.Header, body}, err
	}
	refused := &sr.ResponseError{Method: method, URL: outgoing.URL.String(), StatusCode: response.StatusCode, Raw: bytes.TrimSpace(body)}
	_ = json.Unmarshal(body, refused) // A proxy's is not JSON.
	return answer{}, refusal{refused, response.Header}
}

func (a address) sendForJSON(ctx context.Context, r request, into any) error {
	got, err := a.send(ctx, r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(got.body, into); err != nil {
		return fmt.Errorf("the answer is not a registry's: %w", err)
	}
	return nil
}

// A question gets a schema from one address, in one or more requests.
type question func(to address) (source, error)

// ask puts a question, and repeats it at each address in turn while the failure
// may pass. Since a replica may lag, something is missing only if every address
// says so, and goes on saying so for so many rechecks.
func (c *Client) ask(ctx context.Context, what string, rechecks int, q question) (source, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, 2*time.Second
	timeouts := 0
	found, err := backoff.Retry(ctx, func() (source, error) {
		c.awaitTurn(ctx)
		found, failure := c.askEach(ctx, what, timeouts, q)
		switch {
		case failure == nil:
			return found, nil
		case failure.notFound && rechecks > 0:
			rechecks--
		case !failure.passing, failure.pause > max(longestPause, c.retryTimeout):
			return found, backoff.Permanent(failure)
		case failure.pause > 0:
			c.notBefore.Store(new(time.Now().Add(failure.pause)))
		case failure.timedOut:
			timeouts++
		}
		return found, failure
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.retryTimeout))
	if err != nil && ctx.Err() != nil {
		return found, context.Cause(ctx)
	}
	return found, err
}

func (c *Client) awaitTurn(ctx context.Context) {
	if notBefore := c.notBefore.Load(); notBefore != nil {
		select {
		case <-time.After(time.Until(*notBefore)):
		case <-ctx.Done():
		}
	}
}

// askEach returns the first schema that an address has, or else the failure that
// leaves the most doubt.
func (c *Client) askEach(ctx context.Context, what string, timeouts int, q question) (_ source, outcome *requestError) {
	for _, to := range c.addresses {
		if to.isPatient {
			to.http = new(*to.http)
			to.http.Timeout <<= timeouts
		}
		found, err := q(to)
		if err == nil && found.text == "" {
			err = errors.New("the answer holds no schema")
		}
		if err == nil {
			return found, nil
		}
		failure := explain(c.kind, to.url, what, err)
		if !failure.passing && !failure.notFound {
			return found, failure
		}
		logging.Choose(ctx, c.logger).DebugContext(ctx, "a request to the schema registry failed", "error", failure)
		if outcome == nil || outcome.noSuchSchema || failure.passing {
			outcome = failure
		}
	}
	return source{}, outcome
}
