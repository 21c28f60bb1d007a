package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
)

// NATS says how to reach the broker, and where on it the data is.
type NATS struct {
	// URL may list several servers, with commas.
	URL string `json:"url,omitzero"`

	Credentials string `json:"credentials,omitzero"`
	NKey        string `json:"nkey,omitzero"`
	TokenEnv    string `json:"token_env,omitzero"`
	User        string `json:"user,omitzero"`
	PasswordEnv string `json:"password_env,omitzero"`
	TLS         TLS    `json:"tls,omitzero"`

	// InboxPrefix keeps this role's replies from other roles of the account.
	InboxPrefix string `json:"inbox_prefix,omitzero"`

	AckWait budget.Duration `json:"ack_wait,omitzero"`

	wire.Layout
}

// TLS names PEM files: the authority that signed the server's certificate, and the client's own pair.
type TLS struct {
	CA   string `json:"ca,omitzero"`
	Cert string `json:"cert,omitzero"`
	Key  string `json:"key,omitzero"`
}

// pasted matches a seed, a JWT or a PEM block, which the error for a missing file would echo.
var pasted = regexp.MustCompile(`^\s*(S[A-Z2-7]{57}|eyJ[\w-]+\.eyJ|-----BEGIN)`)

// Validate reports a setting that cannot work.
func (n NATS) Validate() error {
	for _, name := range []string{n.TokenEnv, n.PasswordEnv} {
		if name != "" && !envName.MatchString(name) {
			return errors.New("token_env and password_env name a variable, and do not hold the secret itself")
		}
	}
	if slices.ContainsFunc([]string{n.Credentials, n.NKey, n.TLS.Key}, pasted.MatchString) {
		return errors.New("credentials, nkey and tls.key name a file, and do not hold the secret itself")
	}
	if (n.TLS.Cert == "") != (n.TLS.Key == "") {
		return errors.New("tls needs both cert and key, or neither")
	}
	return n.Layout.Validate()
}

// Address is the URL to connect to.
func (n NATS) Address() string { return cmp.Or(n.URL, nats.DefaultURL) }

// Servers parses the address. Its error never quotes it, since it may hold a password.
func (n NATS) Servers() ([]*url.URL, error) {
	var servers []*url.URL
	for address := range strings.SplitSeq(n.Address(), ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Host == "" {
			return nil, errors.New("the NATS address is not a URL such as " + nats.DefaultURL)
		}
		servers = append(servers, u)
	}
	return servers, nil
}

// Token returns the secret that token_env names, or "" when it names none.
func (n NATS) Token() (string, error) { return secret(n.TokenEnv) }

func secret(env string) (string, error) {
	value := os.Getenv(env)
	if env != "" && value == "" {
		return "", fmt.Errorf("the config names the variable %s, which is not set", env)
	}
	return value, nil
}

// NATSOptions returns the options of a connection that signs in as configured and reconnects for ever.
func (c *Config) NATSOptions() ([]nats.Option, error) {
	n := c.NATS
	options := []nats.Option{
		nats.Name("emend"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(5 * time.Second), nats.MaxPingsOutstanding(3), // notice a dead link well within the ack wait
	}
	token, err := n.Token()
	if err != nil {
		return nil, err
	}
	password, err := secret(n.PasswordEnv)
	if err != nil {
		return nil, err
	}
	if n.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(c.resolve(n.NKey))
		if err != nil {
			return nil, c.file.Errorf("/nats/nkey", "%v", err)
		}
		options = append(options, option)
	}
	for _, o := range []struct {
		set    string
		option nats.Option
	}{
		{token, nats.Token(token)},
		{n.User, nats.UserInfo(n.User, password)},
		{n.Credentials, nats.UserCredentials(c.resolve(n.Credentials))},
		{n.TLS.CA, nats.RootCAs(c.resolve(n.TLS.CA))},
		{n.TLS.Cert, nats.ClientCert(c.resolve(n.TLS.Cert), c.resolve(n.TLS.Key))},
		{n.InboxPrefix, nats.CustomInboxPrefix(n.InboxPrefix)},
	} {
		if o.set != "" {
			options = append(options, o.option)
		}
	}
	return options, nil
}
