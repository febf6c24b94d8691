package kerberos_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/kerberos"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/internal/testkit/kdc"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	jaas = "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required "
	// brief is the life of the tickets that a test outlasts.
	brief = 5 * time.Second
)

func configOf(text string) (cluster.Config, error) {
	list, err := properties.Parse(strings.NewReader("security.protocol=SASL_PLAINTEXT\n" + text))
	if err != nil {
		return cluster.Config{}, err
	}
	return list.Config()
}

func write(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestMistakesInTheFilesAreNamed(t *testing.T) {
	keys := keytab.New()
	require.NoError(t, keys.AddEntry("alice", "A.TEST", "s3cret", time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	data, err := keys.Marshal()
	require.NoError(t, err)
	sound := write(t, data)
	t.Setenv("KRB5_CONFIG", write(t, []byte("includedir /nowhere\n[libdefaults]\ndns_lookup_kdc = false\ndns_canonicalize_hostname = fallback\n")))
	t.Setenv("KRB5CCNAME", "KEYRING:persistent:1000")

	config, err := configOf("sasl.kerberos.keytab=" + sound)
	require.NoError(t, err)
	assert.Equal(t, "GSSAPI GSSAPI", fmt.Sprintf("%v %#[1]v", config.SASL))

	for text, want := range map[string]string{
		"sasl.kerberos.keytab=" + sound + ".missing":                           "the keytab cannot be read",
		"sasl.kerberos.keytab=" + write(t, data[:len(data)-9]):                 "is not a keytab",
		"sasl.kerberos.principal=bob\nsasl.kerberos.keytab=" + sound:           `no key for "bob", only for ["alice@A.TEST"]`,
		jaas + "useTicketCache=true;":                                          "KEYRING:persistent:1000 is not a file",
		jaas + `useKeyTab=true keyTab="` + sound + `" useFirstPass=true;`:      "useFirstPass",
		"sasl.mechanism=GSSAPI\nsasl.jaas.config=a.PlainLoginModule required;": "use Krb5LoginModule",
	} {
		_, err := configOf(text)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid, text)
		assert.ErrorContains(t, err, want)
	}

	_, err = kerberos.New(kerberos.Config{Keytab: sound, ConfigFile: sound + ".missing"})
	assert.ErrorContains(t, err, "KRB5_CONFIG")

	for cache, want := range map[string]string{write(t, []byte("text")): "is not a ticket cache", sound + ".missing": "run kinit"} {
		mechanism, err := kerberos.New(kerberos.Config{TicketCache: cache})
		require.NoError(t, err)
		_, _, err = mechanism.Start(sasl.WithMetadata(t.Context(), &sasl.Metadata{Host: "localhost"}))
		assert.ErrorContains(t, err, want)
	}
}

// realm is a KDC, and Apache Kafka with a listener for it.
type realm struct {
	*kdc.Server
	addr, topic string
	written     testrows.Set
}

func startRealm(t *testing.T) realm {
	t.Helper()
	testbroker.Real(t) // or skip, before the KDC is installed
	server := kdc.Start(t)
	t.Setenv("KRB5_CONFIG", server.ConfigFile)
	free, err := realkafka.FreeAddrs(1)
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(free[0])
	r := realm{Server: server, addr: "localhost:" + port}
	b := testbroker.Own(t, realkafka.Config{
		JavaOptions: []string{"-Djava.security.krb5.conf=" + server.ConfigFile},
		Properties: map[string]string{
			"listener.security.protocol.map":            "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,KRB:SASL_PLAINTEXT",
			"sasl.kerberos.service.name":                "kafka",
			"listener.name.krb.sasl.enabled.mechanisms": "GSSAPI",
			"listener.name.krb.gssapi.sasl.jaas.config": fmt.Sprintf(
				`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=%q principal="kafka/localhost@%s";`,
				server.Add("kafka/localhost"), kdc.Realm),
			// So that a long read has to sign in again and again.
			"listener.name.krb.gssapi.connections.max.reauth.ms": "1500",
		},
		Configure: func(_ int, _ string, properties map[string]string) {
			properties["listeners"] += ",KRB://" + free[0]
			properties["advertised.listeners"] += ",KRB://" + r.addr
		},
	})
	r.topic = b.Topic(1)
	r.written = testrows.Set{{Topic: r.topic}: b.Fill(r.topic, 0, 20, 10)}
	return r
}

func (r realm) open(t *testing.T, text string) *batch.Source {
	t.Helper()
	config, err := configOf("default.api.timeout.ms=3000\nbootstrap.servers=" + r.addr + "\n" + text)
	require.NoError(t, err)
	source, err := batch.Open(config)
	require.NoError(t, err)
	t.Cleanup(source.Close)
	return source
}

func (r realm) read(t *testing.T, source *batch.Source) error {
	t.Helper()
	rows, err := source.Read(t.Context(), batch.Query{Topics: offsetrange.Topics(r.topic)})
	if err != nil {
		return err
	}
	defer rows.Close()
	got, err := testrows.Drain(rows)
	if err == nil {
		testrows.RequireSet(t, r.written, got)
	}
	return err
}

func TestAgainstARealKDCAndBroker(t *testing.T) {
	r := startRealm(t)
	alice := r.Add("alice", "+requires_preauth")
	cache := func(name string, options ...string) (path, text string) {
		path = filepath.Join(t.TempDir(), name)
		r.Kinit(path, "alice", alice, options...)
		return path, jaas + `useTicketCache=true renewTGT=true serviceName="kafka" ticketCache="` + path + `";`
	}
	usual, _ := cache("usual")
	t.Setenv("KRB5CCNAME", "FILE:"+usual)

	t.Run("files work unchanged", func(t *testing.T) {
		for _, text := range []string{
			"sasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka\n" + jaas + `useKeyTab=true storeKey=true keyTab="` + alice + `" principal="alice@KARROW.TEST";`,
			"sasl.kerberos.service.name=kafka\n" + jaas + "useTicketCache=true;",
			"sasl.mechanisms=GSSAPI\nsasl.kerberos.principal=alice\nsasl.kerberos.min.time.before.relogin=60000\nsasl.kerberos.keytab=" + alice,
			"sasl.mechanisms=GSSAPI\nsasl.kerberos.principal=kafkaclient\nsasl.kerberos.kinit.cmd=true",
			"sasl.kerberos.keytab=" + r.Add("etl/some.host"),
		} {
			assert.NoError(t, r.read(t, r.open(t, text)), text)
		}
	})

	t.Run("refusals name the cause", func(t *testing.T) {
		outdated, err := os.ReadFile(r.Add("bob", "+requires_preauth"))
		require.NoError(t, err)
		r.Rekey("bob")
		r.Add("other/localhost")
		for text, want := range map[string]string{
			"sasl.kerberos.keytab=" + write(t, outdated):  `"bob@KARROW.TEST" cannot log in`,
			"sasl.kerberos.service.name=unknown":          "no ticket for unknown/localhost@KARROW.TEST",
			"sasl.kerberos.service.name=other":            "SASL authentication failed",
			jaas + `useTicketCache=true principal="bob";`: `is for "alice@KARROW.TEST", not "bob"`,
		} {
			err := r.read(t, r.open(t, text))
			assert.ErrorIs(t, err, cluster.ErrAccessDenied, text)
			assert.ErrorContains(t, err, want)
		}
	})

	t.Run("a run outlasts its tickets", func(t *testing.T) {
		life := fmt.Sprint(brief.Seconds(), "s")
		fromKeytab := r.open(t, "sasl.kerberos.keytab="+r.Add("carol", "+requires_preauth", "-maxlife", life))
		_, text := cache("renewable", "-l", life, "-r", "1h")
		fromRenewable := r.open(t, text)
		final, text := cache("final", "-l", life, "-r", life)
		fromFinal := r.open(t, text)
		for _, source := range []*batch.Source{fromKeytab, fromRenewable, fromFinal} {
			require.NoError(t, r.read(t, source))
		}

		r.Rekey("carol")
		time.Sleep(2 * brief) // in which nobody signs in

		assert.NoError(t, r.read(t, fromKeytab))
		assert.NoError(t, r.read(t, fromRenewable))
		assert.ErrorContains(t, r.read(t, fromFinal), "expired at")
		r.Kinit(final, "alice", alice)
		assert.NoError(t, r.read(t, fromFinal))
	})
}
