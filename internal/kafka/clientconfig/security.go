package clientconfig

import (
	"regexp"
	"strings"

	"github.com/karrow-go/karrow/cluster"
)

const protocolName = "security.protocol"

var (
	securityName = regexp.MustCompile(`^(enable\.)?(security|ssl|sasl)\.|^https\.ca\.|security[._-]protocol$`)
	tlsName      = regexp.MustCompile(`^(enable\.)?ssl\.`)
	saslName     = regexp.MustCompile(`^(enable\.)?sasl\.|^https\.ca\.`)
	// otherProtocolName is the protocol under another tool's prefix or spelling.
	otherProtocolName = regexp.MustCompile(`.security[._-]protocol$|^security[_-]protocol$`)
	secureListener    = regexp.MustCompile(`(?i)^(SSL|SASL_SSL|SASL_PLAINTEXT)://`)
	// brokerName is often copied from a broker's file, and means nothing to any client.
	brokerName = regexp.MustCompile(`^(ssl\.client\.auth|sasl\.enabled\.mechanisms|(security|sasl\.mechanism)\.inter\.broker\.protocol)$`)
)

// secure sets TLS and SASL. As in Java, the protocol says which of the other
// settings count. Of those, each is honoured or refused.
func (s *settings) secure(config *cluster.Config) {
	protocol := s.choice(protocolName, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	switch {
	case protocol != "":
		s.ignore(brokerName)
	case s.has(protocolName): // as from a template whose variable was empty
		s.failf(protocolName, "it is empty; use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	default:
		s.refuseSignsOfSecurity(config.Brokers)
	}
	if strings.HasSuffix(protocol, "SSL") {
		config.TLS = s.tls("")
	}
	if strings.HasPrefix(protocol, "SASL") {
		config.SASL = s.sasl()
	} else {
		s.ignore(saslName)
	}
	if config.TLS == nil {
		s.ignore(tlsName)
	}
	for _, name := range s.unasked(otherProtocolName.MatchString) {
		if other := s.raw(name).Value; config.TLS == nil && config.SASL == nil && !strings.EqualFold(other, "PLAINTEXT") {
			s.failf(name, "the key must be just %s", protocolName)
		}
	}
	s.refuseUnasked(securityName.MatchString)
}

// refuseSignsOfSecurity keeps a forgotten protocol from connecting in the clear.
func (s *settings) refuseSignsOfSecurity(brokers []string) {
	const advice = "set " + protocolName + " too: it is PLAINTEXT by default, and not %s"
	for _, name := range s.unasked(saslName.MatchString) {
		s.failf(name, advice, "SASL_SSL or SASL_PLAINTEXT")
	}
	for _, name := range s.unasked(tlsName.MatchString) {
		s.failf(name, advice, "SSL or SASL_SSL")
	}
	for _, broker := range brokers {
		if listener := secureListener.FindStringSubmatch(broker); listener != nil {
			s.failf("bootstrap.servers", advice, listener[1])
		}
	}
}
