package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/tokencache"
)

// ticket never changes.
type ticket struct {
	messages.Ticket
	owner                  principal
	key                    types.EncryptionKey
	start, end, renewUntil time.Time
}

func ticketOf(owner principal, reply messages.KDCRepFields) *ticket {
	secret := reply.DecryptedEncPart
	return &ticket{reply.Ticket, owner, secret.Key, cmp.Or(secret.StartTime, secret.AuthTime), secret.EndTime, secret.RenewTill}
}

func (t *ticket) isRenewable() bool { return t.renewUntil.After(t.end) }

func ticketService(realm string) types.PrincipalName {
	return types.PrincipalName{NameType: nametype.KRB_NT_SRV_INST, NameString: []string{"krbtgt", realm}}
}

type ticketCache = tokencache.Cache[*ticket]

// tickets keeps one user's tickets fresh. gokrb5 only carries the exchanges with the KDC:
// its own sessions need goroutines, and a mechanism is never closed.
type tickets struct {
	realms            *config.Config
	user              principal
	keytab, cacheFile string
	granting          *ticketCache

	// renewed is the ticket from cacheFile as we have last renewed it. The file is only read.
	renewed  atomic.Pointer[ticket]
	renewing atomic.Bool

	mu       sync.Mutex
	services map[string]*ticketCache // by host
}

func newTickets(c Config) (_ *tickets, err error) {
	t := &tickets{user: parsePrincipal(c.Principal), keytab: c.Keytab, services: map[string]*ticketCache{}}
	if t.keytab != "" {
		t.granting = cached(t.logIn)
		_, t.user, err = loadKeytab(t.keytab, t.user)
	} else {
		t.granting = cached(t.takeFromCache)
		t.cacheFile, err = ticketCachePath(c.TicketCache)
	}
	if err != nil {
		return nil, err
	}
	t.realms, err = loadRealms(c.ConfigFile)
	return t, err
}

// cached lets a caller stop waiting for get. An exchange with a KDC cannot be cancelled, but ends within seconds.
func cached(get func(context.Context) (*ticket, error)) *ticketCache {
	return tokencache.New(func(ctx context.Context) (*ticket, time.Time, error) {
		var got *ticket
		done := make(chan error, 1)
		go func() {
			done <- guard.Call(func() (err error) {
				got, err = get(ctx)
				return err
			})
		}()
		select {
		case <-ctx.Done():
			return nil, time.Time{}, fmt.Errorf("the KDC has not answered: %w", ctx.Err())
		case err := <-done:
			if err != nil {
				return nil, time.Time{}, err
			}
			return got, got.end, nil
		}
	})
}

// refusal is a KDC's, which trying again will not change.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == cluster.ErrAccessDenied }

func kdcError(what string, cause error) error {
	err := fmt.Errorf("%s: %w", what, cause)
	if kdc, ok := errors.AsType[krberror.Krberror](cause); ok && kdc.RootCause == krberror.KDCError {
		return refusal{err}
	}
	return err
}

func (t *tickets) clientOf(user principal) *client.Client {
	return client.NewWithPassword(user.name, user.realm, "", t.realms)
}

func (t *tickets) logIn(context.Context) (*ticket, error) {
	keys, user, err := loadKeytab(t.keytab, t.user)
	if err != nil {
		return nil, err
	}
	// Active Directory refuses the negotiation of FAST.
	c := client.NewWithKeytab(user.name, user.realm, keys, t.realms, client.DisablePAFXFAST(true))
	request, err := messages.NewASReqForTGT(user.realm, t.realms, c.Credentials.CName())
	if err != nil {
		return nil, err
	}
	reply, err := c.ASExchange(user.realm, request, 0)
	if err != nil {
		return nil, kdcError(fmt.Sprintf("%q cannot log in with the keytab %s", user, t.keytab), err)
	}
	return ticketOf(user, reply.KDCRepFields), nil
}

// exchange asks the KDC of realm for a ticket to the service.
func (t *tickets) exchange(granting *ticket, realm string, service types.PrincipalName, renewal bool) (*ticket, error) {
	c := t.clientOf(granting.owner)
	defer c.Destroy() // A referral starts a session.
	_, reply, err := c.TGSREQGenerateAndExchange(service, realm, granting.Ticket, granting.key, renewal)
	if err != nil {
		return nil, kdcError(fmt.Sprintf("no ticket for %s@%s", service.PrincipalNameString(), realm), err)
	}
	return ticketOf(granting.owner, reply.KDCRepFields), nil
}

func (t *tickets) forService(service, host string) *ticketCache {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.services[host] == nil {
		t.services[host] = cached(func(ctx context.Context) (*ticket, error) { return t.serviceTicket(ctx, service, host) })
	}
	return t.services[host]
}

func (t *tickets) serviceTicket(ctx context.Context, service, host string) (*ticket, error) {
	granting, err := t.granting.Get(ctx)
	if err != nil {
		return nil, err
	}
	home := granting.owner.realm
	realm := cmp.Or(t.realms.ResolveRealm(host), home)
	if realm != home {
		granting, err = t.exchange(granting, home, ticketService(realm), false)
		if err != nil {
			return nil, err
		}
	}
	return t.exchange(granting, realm, types.PrincipalName{NameType: nametype.KRB_NT_SRV_HST, NameString: []string{service, host}}, false)
}

// takeFromCache gives the later of the file's ticket and our own, renewed if half of its life is over.
func (t *tickets) takeFromCache(context.Context) (*ticket, error) {
	latest, err := loadTicketCache(t.cacheFile, t.user)
	if own := t.renewed.Load(); own != nil && (err != nil || own.end.After(latest.end)) {
		latest, err = own, nil
	}
	if err != nil {
		return nil, err
	}
	left := time.Until(latest.end)
	if left <= 0 {
		return nil, fmt.Errorf("the ticket of %q in %s expired at %s; run kinit, or give a keytab", latest.owner, t.cacheFile, latest.end.Format(time.RFC3339))
	}
	if latest.isRenewable() && left < time.Since(latest.start) {
		// After a failure the old one serves, and the next turn tries again.
		if renewed, err := t.exchange(latest, latest.owner.realm, ticketService(latest.owner.realm), true); err == nil {
			latest = renewed
			t.renewed.Store(renewed)
		}
	}
	if latest.isRenewable() && t.renewing.CompareAndSwap(false, true) {
		keepRenewed(weak.Make(t), latest)
	}
	return latest, nil
}

// keepRenewed is needed because connections outlive their tickets, and an expired ticket
// cannot be renewed. It ends with the mechanism, which it does not keep alive.
func keepRenewed(owner weak.Pointer[tickets], current *ticket) {
	time.AfterFunc(max(time.Until(current.end)/8, 100*time.Millisecond), func() {
		t := owner.Value()
		if t == nil {
			return
		}
		next, err := t.granting.Get(context.Background())
		if err == nil && next.isRenewable() {
			keepRenewed(owner, next)
		} else {
			t.renewing.Store(false)
		}
	})
}
