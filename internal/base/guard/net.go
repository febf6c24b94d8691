package guard

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
)

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial guards a user's dialer.
func Dial(dial dialer) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := Value(func() (net.Conn, error) { return dial(ctx, network, address) })
		if conn == nil && err == nil {
			err = errors.New("the dialer gave neither a connection nor an error")
		}
		return conn, err
	}
}

// TLS gives a copy, or nil for nil, whose callbacks are guarded.
func TLS(theirs *tls.Config) *tls.Config {
	if theirs == nil {
		return nil
	}
	config := theirs.Clone()
	if get := theirs.GetClientCertificate; get != nil {
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := Value(func() (*tls.Certificate, error) { return get(request) })
			if certificate == nil && err == nil {
				err = errors.New("GetClientCertificate gave neither a certificate nor an error")
			}
			return certificate, err
		}
	}
	if verify := theirs.VerifyPeerCertificate; verify != nil {
		config.VerifyPeerCertificate = func(raw [][]byte, chains [][]*x509.Certificate) error {
			return Call(func() error { return verify(raw, chains) })
		}
	}
	if verify := theirs.VerifyConnection; verify != nil {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return Call(func() error { return verify(state) })
		}
	}
	return config
}
