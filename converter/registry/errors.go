package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/cluster"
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

func explain(address, what string, err error) *requestError {
	e := &requestError{cause: err, passing: true}
	reason := err.Error()
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		status := response.StatusCode
		e.denied = status == http.StatusUnauthorized || status == http.StatusForbidden
		e.passing = status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		e.notFound = status == http.StatusNotFound
		e.noSuchSchema = e.notFound && response.ErrorCode == sr.ErrSchemaNotFound.Code
		reason = fmt.Sprintf("%d %s: %.200q", status, http.StatusText(status), strings.TrimSpace(response.Error()))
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
