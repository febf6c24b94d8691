// Package kdc runs MIT's Kerberos server on loopback for tests.
package kdc

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/toolcache"
)

// Realm is the server's only one.
const Realm = "KARROW.TEST"

const version = "1.22.2"

// settings serves as both the clients' file and the server's.
const settings = `[libdefaults]
default_realm = %[1]s
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1

[realms]
%[1]s = {
	kdc = %[2]s
	kdc_listen = %[2]s
	kdc_tcp_listen = %[2]s
	database_name = %[3]s/principals
	key_stash_file = %[3]s/stash
	max_renewable_life = 1d
}

[logging]
kdc = FILE:%[3]s/kdc.log
`

// Server ends with its test.
type Server struct {
	// ConfigFile is the krb5.conf that leads to it.
	ConfigFile string

	t         *testing.T
	home, dir string
}

// Start installs conda-forge's build on first use.
func Start(t *testing.T) *Server {
	t.Helper()
	home, err := toolcache.FromCondaForge(t.Context(), "krb5", version)
	require.NoError(t, err)
	addrs, err := realkafka.FreeAddrs(1)
	require.NoError(t, err)
	s := &Server{t: t, home: home, dir: t.TempDir()}
	s.ConfigFile = filepath.Join(s.dir, "krb5.conf")
	require.NoError(t, os.WriteFile(s.ConfigFile, fmt.Appendf(nil, settings, Realm, addrs[0], s.dir), 0o600))
	s.run("sbin/kdb5_util", "create", "-s", "-P", "only-for-tests")

	server := s.command("sbin/krb5kdc", "-n")
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test has killed it.
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addrs[0])
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond)
	return s
}

// Add makes a principal with kadmin's options, and returns its keytab.
func (s *Server) Add(principal string, options ...string) (keytab string) {
	s.t.Helper()
	s.run("sbin/kadmin.local", append(append([]string{"addprinc", "-randkey"}, options...), principal)...)
	return s.Rekey(principal)
}

// Rekey gives a principal new keys, and adds them to its keytab.
func (s *Server) Rekey(principal string) (keytab string) {
	s.t.Helper()
	keytab = filepath.Join(s.dir, strings.ReplaceAll(principal, "/", "_")+".keytab")
	s.run("sbin/kadmin.local", "ktadd", "-k", keytab, principal)
	return keytab
}

// Kinit fills a ticket cache, with kinit's options.
func (s *Server) Kinit(cache, principal, keytab string, options ...string) {
	s.t.Helper()
	s.run("bin/kinit", append(options, "-c", "FILE:"+cache, "-k", "-t", keytab, principal)...)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), filepath.Join(s.home, program), args...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+s.ConfigFile, "KRB5_KDC_PROFILE="+s.ConfigFile, "KRB5RCACHEDIR="+s.dir)
	return cmd
}

func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	output, err := s.command(program, args...).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", program, output)
}
