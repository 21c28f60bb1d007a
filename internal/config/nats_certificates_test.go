package config_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"time"
)

type certificate struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

// writeCertificates makes an authority, a server and a client that it has signed,
// and a stranger. It returns the server's TLS settings.
func (s site) writeCertificates() string {
	ca := s.writeCertificate("ca", nil)
	s.writeCertificate("server", ca)
	s.writeCertificate("client", ca)
	s.writeCertificate("stranger", nil)
	return fmt.Sprintf("timeout: 30, ca_file: %q, cert_file: %q, key_file: %q",
		filepath.Join(s.dir, "ca.pem"), filepath.Join(s.dir, "server.pem"), filepath.Join(s.dir, "server.key"))
}

// writeCertificate writes name.pem and name.key. Without a signer it is an authority.
func (s site) writeCertificate(name string, signer *certificate) *certificate {
	_, key, _ := ed25519.GenerateKey(nil)
	c := &certificate{key: key, Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: signer == nil, BasicConstraintsValid: true,
	}}
	if signer == nil {
		signer = c
	}
	der := must(x509.CreateCertificate(rand.Reader, c.Certificate, signer.Certificate, key.Public(), signer.key))
	s.write(name+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	s.write(name+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
	return c
}
