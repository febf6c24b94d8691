// Package scram signs in with SASL/SCRAM as Kafka's own clients do.
//
// kafka-go's mechanism normalizes the password first (SASLprep). Kafka does not, so
// that one fails for passwords with such characters as "²", "ª" or a no-break space.
package scram

import (
	"context"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/xdg-go/scram"
)

// SHA256 is SCRAM-SHA-256, for a cluster's Config.SASL.
func SHA256(user, password string) sasl.Mechanism {
	return newMechanism("SCRAM-SHA-256", scram.SHA256, user, password)
}

// SHA512 is SCRAM-SHA-512.
func SHA512(user, password string) sasl.Mechanism {
	return newMechanism("SCRAM-SHA-512", scram.SHA512, user, password)
}

func newMechanism(name string, hash scram.HashGeneratorFcn, user, password string) sasl.Mechanism {
	client, _ := hash.NewClientUnprepped(user, password, "") // only preparing can fail
	return mechanism{name, client.NewConversation}
}

// mechanism holds the password in a closure, where printing does not find it.
type mechanism struct {
	name  string
	begin func() *scram.ClientConversation
}

func (m mechanism) Name() string     { return m.name }
func (m mechanism) String() string   { return m.name }
func (m mechanism) GoString() string { return m.name }

func (m mechanism) Start(context.Context) (sasl.StateMachine, []byte, error) {
	c := conversation{m.begin()}
	first, err := c.Step("")
	return c, []byte(first), err
}

type conversation struct{ *scram.ClientConversation }

func (c conversation) Next(_ context.Context, challenge []byte) (done bool, response []byte, err error) {
	text, err := c.Step(string(challenge))
	return c.Done(), []byte(text), err
}
