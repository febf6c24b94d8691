package registry_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/converter/registry"
)

func TestCredentialsDoNotFollowARedirectElsewhere(t *testing.T) {
	elsewhere := newMock(t)
	record, requests := elsewhere.oneInt(), elsewhere.count(asUsual)
	redirector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL()+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	defer redirector.Close()

	config := registry.Config{URL: redirector.URL, Username: "user", Password: "secret", RetryTimeout: 50 * time.Millisecond}
	assert.ErrorContains(t, try(t.Context(), t, config, record), "307")
	assert.Zero(t, requests.Load())
}
