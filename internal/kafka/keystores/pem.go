package keystores

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/karrow-go/karrow/internal/base/textfile"
)

// FromPEM returns one private key with its chain.
func FromPEM(chainText, keyText []byte, keyPassword string) ([]tls.Certificate, error) {
	chain, err := pemCertificates(chainText)
	if err != nil {
		return nil, err
	}
	blocks, err := pemBlocks(keyText)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			key, err := pemKey(block, []byte(keyPassword))
			if err != nil {
				return nil, err
			}
			return identity(key, chain)
		}
	}
	return nil, errNoKey
}

var pemMarker = regexp.MustCompile(`\s*(-----(?:BEGIN|END) [A-Z0-9 ]+-----)\s*`)

// pemBlocks also reads PEM on one line, as a property or a variable holds it.
func pemBlocks(data []byte) (blocks []*pem.Block, err error) {
	text := strings.ReplaceAll(textfile.Decode(data), `\n`, "\n")
	text = pemMarker.ReplaceAllString(text, "\n$1\n")
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	switch begun := strings.Count(text, "-----BEGIN"); {
	case begun == 0:
		return nil, errors.New("it is not PEM, PKCS#12 or JKS")
	case begun != len(blocks):
		return nil, errors.New(`a PEM block is damaged or cut short; in a properties file, each line of it but the last must end in \`)
	}
	return blocks, nil
}

func pemCertificates(text []byte) (certificates []*x509.Certificate, err error) {
	blocks, err := pemBlocks(text)
	if err != nil {
		return nil, err
	}
	// A system's bundle may hold old certificates that Go rejects; they must not spoil the rest.
	for _, block := range blocks {
		if block.Type == "CERTIFICATE" {
			var certificate *x509.Certificate
			certificate, err = x509.ParseCertificate(block.Bytes)
			if err == nil {
				certificates = append(certificates, certificate)
			}
		}
	}
	if len(certificates) == 0 {
		return nil, err
	}
	return certificates, nil
}

//nolint:staticcheck // OpenSSL's old encryption is weak, but such keys exist, and we only read them.
func pemKey(block *pem.Block, password []byte) (key crypto.PrivateKey, err error) {
	der := block.Bytes
	if x509.IsEncryptedPEMBlock(block) {
		if der, err = x509.DecryptPEMBlock(block, password); err != nil {
			return nil, errKeyPassword
		}
	}
	switch block.Type {
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(der)
	case "ENCRYPTED PRIVATE KEY":
		key, _, err = pkcs8.ParsePrivateKey(der, password)
		switch {
		case err == nil:
			return key, nil
		case len(password) == 0, strings.Contains(err.Error(), "incorrect password"):
			return nil, errKeyPassword
		}
		return nil, fmt.Errorf("%w; convert the key with openssl pkcs8 -topk8 -v2 aes256", err)
	}
	return x509.ParsePKCS8PrivateKey(der)
}
