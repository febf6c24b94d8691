package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testsecure"
)

func TestOneFileSecuresBrokersAndRegistryAndLeaksNothing(t *testing.T) {
	pki := testsecure.NewPKI(t)
	broker := testbroker.Fake(t, kfake.TLS(pki.Serve(tls.NoClientCert)), kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", "s3cret"))
	broker.Authenticate(kgo.DialTLSConfig(&tls.Config{RootCAs: pki.Roots}), kgo.SASL(plain.Auth{User: "alice", Pass: "s3cret"}.AsMechanism()))
	topic := broker.Topic(1)
	broker.ProduceValues(topic, 0, "\x00\x00\x00\x00\x01\x0e")

	registry := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if user+":"+password != "me:s3cret" && r.Header.Get("Authorization")+r.Header.Get("Target-Sr-Cluster") != "Bearer s3cret"+"lsrc-1" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"schema": `"int"`}))
	}))
	registry.TLS = pki.Serve(tls.RequireAndVerifyClientCert)
	registry.StartTLS()
	defer registry.Close()

	t.Setenv("KAFKA_PASSWORD", "s3cret")
	file := writeFile(t, "client.properties", fmt.Sprintf(`bootstrap.servers=%s
security.protocol=SASL_SSL
ssl.truststore.location=%[2]s/truststore.jks
sasl.mechanism=PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="alice" password="${env:KAFKA_PASSWORD}";
schema.registry.url=%[3]s
schema.registry.ssl.truststore.location=%[2]s/ca.pem
schema.registry.ssl.keystore.location=%[2]s/keystore.p12
schema.registry.ssl.keystore.password=%[4]s
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=me:s3cret
`, broker.Addrs()[0], pki.Dir, registry.URL, testsecure.StorePassword))

	var said strings.Builder
	run := func(command string, flags ...string) result {
		r := karrow(t, append([]string{command, "-F", file, "-t", topic, "--value", "registry", "--columns", "value"}, flags...)...)
		said.WriteString(r.stdout + r.stderr)
		return r
	}
	const row, wrong = `{"value":7}`, "basic.auth.user.info=me:wrong-s3cret"
	assert.JSONEq(t, row, run("read").ok(t))
	assert.JSONEq(t, row, run("read", "-X", wrong, "-X", "bearer.auth.token=s3cret", "-X", "bearer.auth.logical.cluster=lsrc-1").ok(t))
	assert.JSONEq(t, row, run("read", "-X", wrong, "-r", strings.Replace(registry.URL, "//", "//me:s3cret@", 1)).ok(t))
	run("read", "-X", wrong).fails(t, exitUnreachable, "401")
	run("read", "-X", "sasl.password=wrong-s3cret").fails(t, exitUnreachable, "check the user name")
	run("read", "-X", "ssl.crl.location=crl.pem").fails(t, exitUsage, "unsupported security settings")
	// The broker refuses the mechanism before any credentials are looked for.
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "KEY")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s3cret")
	run("read", "-X", "sasl.mechanism=AWS_MSK_IAM", "-X", "sasl.jaas.config=").fails(t, exitUnreachable, "not OAUTHBEARER")

	checkpoint := t.TempDir()
	assert.Contains(t, run("plan").ok(t), topic)
	assert.Contains(t, run("read", "-v", "--checkpoint", checkpoint).stderr, "signed in")
	var stored strings.Builder
	require.NoError(t, filepath.WalkDir(checkpoint, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			stored.WriteString(contentOf(t, path))
		}
		return err
	}))
	assert.Contains(t, stored.String(), topic)
	assert.NotContains(t, said.String()+stored.String(), "s3cret")
}
