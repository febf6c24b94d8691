// Package testsecure gives tests certificates, an identity provider and a mock
// of a broker's OAUTHBEARER, all on loopback.
package testsecure

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/stretchr/testify/require"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

// The passwords of [PKI]'s files. Every secret in tests has "s3cret" in it.
const (
	StorePassword = "store-s3cret"
	KeyPassword   = "key-s3cret"
)

// PKI is an authority, with certificates for a server at 127.0.0.1 and for the client CN=alice.
type PKI struct {
	// Dir, written with slashes, holds ca.pem, client.pem, client.key,
	// client-encrypted.key, and truststore and keystore, each as .p12 and .jks.
	Dir            string
	Roots          *x509.CertPool
	Server, Client tls.Certificate
}

// NewPKI makes a new authority.
func NewPKI(t testing.TB) *PKI {
	t.Helper()
	ca := issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	p := &PKI{
		Dir:    filepath.ToSlash(t.TempDir()),
		Roots:  x509.NewCertPool(),
		Server: issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "broker"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, &ca),
		Client: issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "alice"}}, &ca),
	}
	p.Roots.AddCert(ca.Leaf)

	must := func(content []byte, err error) []byte {
		require.NoError(t, err)
		return content
	}
	key := must(x509.MarshalPKCS8PrivateKey(p.Client.PrivateKey))
	trusted, own := keystore.New(), keystore.New()
	require.NoError(t, trusted.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{
		Certificate: keystore.Certificate{Type: "X.509", Content: ca.Leaf.Raw},
	}))
	require.NoError(t, own.SetPrivateKeyEntry("alice", keystore.PrivateKeyEntry{
		PrivateKey: key, CertificateChain: []keystore.Certificate{{Type: "X.509", Content: p.Client.Leaf.Raw}},
	}, []byte(KeyPassword)))
	jks := func(store keystore.KeyStore) []byte {
		var file bytes.Buffer
		require.NoError(t, store.Store(&file, []byte(StorePassword)))
		return file.Bytes()
	}
	for name, content := range map[string][]byte{
		"ca.pem":               encode("CERTIFICATE", ca.Leaf.Raw),
		"client.pem":           encode("CERTIFICATE", p.Client.Leaf.Raw),
		"client.key":           encode("PRIVATE KEY", key),
		"client-encrypted.key": encode("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(p.Client.PrivateKey, []byte(KeyPassword), nil))),
		"server.pem":           encode("CERTIFICATE", p.Server.Leaf.Raw),
		"server.key":           encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(p.Server.PrivateKey))),
		"truststore.p12":       must(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{ca.Leaf}, StorePassword)),
		"keystore.p12":         must(pkcs12.Modern2023.Encode(p.Client.PrivateKey, p.Client.Leaf, []*x509.Certificate{ca.Leaf}, StorePassword)),
		"truststore.jks":       jks(trusted),
		"keystore.jks":         jks(own),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(p.Dir, name), content, 0o600))
	}
	return p
}

// Text is the content of one of the files.
func (p *PKI) Text(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(p.Dir, name))
	require.NoError(t, err)
	return string(content)
}

// Inline is a PEM file as the value of a property, with continued lines.
func (p *PKI) Inline(t testing.TB, name string) string {
	t.Helper()
	return strings.ReplaceAll(strings.TrimSpace(p.Text(t, name)), "\n", " \\\n  ")
}

// Serve is the settings of a server that may demand a client's certificate.
func (p *PKI) Serve(clients tls.ClientAuthType) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{p.Server}, ClientCAs: p.Roots, ClientAuth: clients}
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func issue(t testing.TB, template *x509.Certificate, by *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	if by == nil {
		by = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-time.Hour), time.Now().Add(time.Hour), true
	der, err := x509.CreateCertificate(rand.Reader, template, by.Leaf, key.Public(), by.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}
