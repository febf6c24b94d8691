package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
)

// A requestError is a failure to get a schema. It matches [cluster.ErrAccessDenied]
// or [cluster.ErrUnreachable].
type requestError struct {
	message string
	cause   error
	denied  bool
	// passing says that another attempt may succeed.
	passing  bool
	notFound bool
	// noSuchSchema is set on the registry's own word, never on a proxy's 404.
	noSuchSchema bool
	timedOut     bool
	// pause is what the registry has asked for.
	pause time.Duration
}

func (e *requestError) Error() string { return e.message }

func (e *requestError) Unwrap() []error {
	if e.denied {
		return []error{cluster.ErrAccessDenied, e.cause}
	}
	return []error{cluster.ErrUnreachable, e.cause}
}

// tokenError marks a failure of [Config.Token].
type tokenError struct{ error }

func (e tokenError) Unwrap() error { return e.error }

// signingError marks a failure of [Config.Sign].
type signingError struct{ error }

func (e signingError) Unwrap() error { return e.error }

// heed takes what a registry of some kind means by a refusal.
func (e *requestError) heed(kind Kind, response refusal) {
	status := response.StatusCode
	e.denied = status == http.StatusUnauthorized || status == http.StatusForbidden
	e.passing = status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	e.notFound = status == http.StatusNotFound
	if e.passing {
		e.pause = response.pause(time.Now())
	}
	switch kind {
	case Confluent:
		missing := []int{sr.ErrSchemaNotFound.Code, sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code}
		e.noSuchSchema = e.notFound && slices.Contains(missing, response.ErrorCode)
	case Glue:
		e.heedGlue(response)
	default:
		e.noSuchSchema = e.notFound && isApicuriosWord(response)
	}
}

func explain(kind Kind, address, what string, err error) *requestError {
	e := &requestError{cause: err, passing: true, timedOut: errors.Is(err, context.DeadlineExceeded)}
	reason := err.Error()
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	if response, ok := errors.AsType[refusal](err); ok {
		e.heed(kind, response)
		reason = fmt.Sprintf("%d %s: %.200q", response.StatusCode, http.StatusText(response.StatusCode), strings.TrimSpace(response.Error()))
		if exception := response.exception(); exception != "" {
			reason += fmt.Sprintf(" (%.100q)", exception)
		}
		if e.pause > 0 {
			reason += fmt.Sprintf("; it asks for a pause of %v", e.pause.Round(time.Second))
		}
	} else if signing, ok := errors.AsType[signingError](err); ok {
		e.denied, e.passing, reason = true, false, "the request cannot be signed: "+signing.Error()
	} else if token, ok := errors.AsType[tokenError](err); ok {
		e.denied, reason = true, "no bearer token: "+token.Error()
	} else if unverified || network != nil && network.Op == "remote error" { // a TLS alert
		e.denied, e.passing = true, false
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		e.passing = false
	}
	e.message = fmt.Sprintf("schema registry %s: fetching %s: %s", address, what, reason)
	return e
}

// missingError is the fault of a record whose schema the registry may yet get.
type missingError struct{ error }

func (e missingError) Unwrap() []error { return []error{e.error, converter.ErrUnknownSchema} }
