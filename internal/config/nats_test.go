package config_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	servertest "github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

// must is for set-up that has no reason to fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a folder with a config and the files that it names.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) site { return site{t, t.TempDir()} }

func (s site) write(name string, data []byte) string {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

// serve starts a server on loopback.
func (s site) serve(conf string) *server.Server {
	running, _ := servertest.RunServerWithConfig(s.write("nats.conf", []byte("listen: \"127.0.0.1:-1\"\n"+conf)))
	s.Cleanup(func() {
		running.Shutdown()
		running.WaitForShutdown()
	})
	return running
}

func (s site) jetStream(domain string) string {
	return fmt.Sprintf("jetstream {store_dir: %q, domain: %q}\n", s.TempDir(), domain)
}

// open goes the way of every command, from the keys under `nats` to an open store.
func (s site) open(url, keys string) (*store.Store, error) {
	cfg, err := config.Load(s.write("emend.yaml", fmt.Appendf(nil, "nats: {url: %q, %s}", url, keys)))
	if err != nil {
		return nil, err
	}
	_, bad := cfg.NATS.Servers()
	options, err := cfg.NATSOptions()
	if err := errors.Join(bad, err); err != nil {
		return nil, err
	}
	nc, err := nats.Connect(cfg.NATS.Address(), options...)
	if err != nil {
		return nil, err
	}
	s.Cleanup(nc.Close)
	return store.Open(s.Context(), nc, cfg.NATS.Layout)
}

func enqueue(ctx context.Context, st *store.Store) error {
	return st.Queue.Enqueue(ctx, "count", &wire.Job{ID: "1", Input: wire.Text("one")})
}

// writeSeed returns a new user's public key and seed.
func (s site) writeSeed(name string) (public, seed string) {
	user := must(nkeys.CreateUser())
	s.write(name, must(user.Seed()))
	return must(user.PublicKey()), string(must(user.Seed()))
}

// writeCredentials returns the seed of a new user of the account.
func (s site) writeCredentials(name string, account nkeys.KeyPair) string {
	public, seed := s.writeSeed(name)
	s.write(name, must(jwt.FormatUserConfig(must(jwt.NewUserClaims(public).Encode(account)), []byte(seed))))
	return seed
}

// operatorConf has a server trust an operator, whose one account has JetStream.
func operatorConf(account nkeys.KeyPair) string {
	operator, public := must(nkeys.CreateOperator()), must(account.PublicKey())
	system := must(must(nkeys.CreateAccount()).PublicKey())
	claims := jwt.NewAccountClaims(public)
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	return fmt.Sprintf("operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %s, %s: %s}",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		system, must(jwt.NewAccountClaims(system).Encode(operator)), public, must(claims.Encode(operator)))
}

func TestSignIn(t *testing.T) {
	const secret, guess = "s3cret-of-the-server", "s3cret-of-another"
	t.Setenv("RIGHT", secret)
	t.Setenv("WRONG", guess)
	s, account := newSite(t), must(nkeys.CreateAccount())
	public, _ := s.writeSeed("right.nk")
	_, strangeSeed := s.writeSeed("wrong.nk")
	s.write("cut.nk", []byte(strangeSeed[:40]))
	s.writeCredentials("right.creds", account)
	strangeUser := s.writeCredentials("wrong.creds", must(nkeys.CreateAccount()))
	serverTLS := s.writeCertificates()

	tests := []struct {
		name, conf, right string
		wrong             []string
	}{
		{"token", fmt.Sprintf("authorization {token: %q}", secret), "token_env: RIGHT",
			[]string{"token_env: WRONG", "token_env: UNSET", "token_env: " + guess, "token: " + guess}},
		{"password", fmt.Sprintf("authorization {user: ada, password: %q}", secret), "user: ada, password_env: RIGHT",
			[]string{"user: ada, password_env: WRONG", "user: bob, password_env: RIGHT", "user: ada, password: " + guess}},
		{"nkey", fmt.Sprintf("authorization {users: [{nkey: %s}]}", public), "nkey: right.nk",
			[]string{"nkey: wrong.nk", "nkey: cut.nk", "nkey: missing.nk", "nkey: " + strangeSeed}},
		{"credentials", operatorConf(account), "credentials: right.creds",
			[]string{"credentials: wrong.creds", "credentials: wrong.nk", "credentials: missing.creds", "credentials: " + strangeSeed}},
		{"tls", "tls {" + serverTLS + "}", "tls: {ca: ca.pem}", []string{"tls: {ca: stranger.pem}", "tls: {ca: client.key}"}},
		{"mutual tls", "tls {verify: true, " + serverTLS + "}", "tls: {ca: ca.pem, cert: client.pem, key: client.key}",
			[]string{"tls: {ca: ca.pem}", "tls: {ca: ca.pem, cert: stranger.pem, key: stranger.key}", "tls: {ca: ca.pem, cert: client.pem}",
				`tls: {ca: ca.pem, cert: client.pem, key: "-----BEGIN PRIVATE KEY-----\ns3cret"}`}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := site{t, s.dir}
			url := "nats://" + s.serve(s.jetStream("")+tt.conf).Addr().String()
			st, err := s.open(url, tt.right)
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(st.Prepare(t.Context()), enqueue(t.Context(), st)); err != nil {
				t.Error(err)
			}
			for _, keys := range append(tt.wrong, "") {
				_, err := s.open(url, keys)
				s.wantRefusal(keys, err, strangeSeed[:20], strangeUser[:20])
			}
		})
	}
}

func (s site) wantRefusal(what string, err error, secrets ...string) {
	s.Helper()
	if err == nil {
		s.Errorf("%q is let in", what)
		return
	}
	for _, secret := range append(secrets, "s3cret") {
		if strings.Contains(err.Error(), secret) {
			s.Errorf("the error has a secret: %v", err)
		}
	}
}

func TestPasswordInURLStaysOutOfErrors(t *testing.T) {
	s := newSite(t)
	address := s.serve(s.jetStream("") + "authorization {user: ada, password: s3cret}").Addr().String()
	if _, err := s.open("nats://ada:s3cret@"+address, ""); err != nil {
		t.Error(err)
	}
	for _, user := range []string{"bob:s3cret", "s3cret", "ada:s3cret%zz", "ada:s3cret with spaces", "ada:s3cret/x", "ada:s3cret#"} {
		_, err := s.open("nats://"+user+"@"+address, "")
		s.wantRefusal(user, err)
	}
}

func TestTLSIsNeverDropped(t *testing.T) {
	s := newSite(t)
	s.writeCertificates()
	_, err := s.open(s.serve(s.jetStream("")).ClientURL(), "tls: {ca: ca.pem}")
	if !errors.Is(err, nats.ErrSecureConnWanted) {
		t.Errorf("a server without TLS gives %v, want %v", err, nats.ErrSecureConnWanted)
	}
}
