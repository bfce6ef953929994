package config

import (
	"crypto/tls"

	"wsrgate/gateway/internal/certs"
)

// ServerTLS has the gateway serve HTTPS.
type ServerTLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
	// ClientCA lets callers identify themselves with a certificate that it has signed.
	ClientCA          string `yaml:"client_ca"`
	RequireClientCert bool   `yaml:"require_client_cert"`

	Source *certs.Source `yaml:"-"`
}

// ClientTLS is how we connect to an https address. By default the system's authorities are trusted.
type ClientTLS struct {
	CA   string `yaml:"ca"`
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
	// Legacy allows renegotiation and RSA key exchange.
	Legacy bool `yaml:"legacy"`

	Source *certs.Source `yaml:"-"`
}

// Config returns the settings for outgoing connections, or nil for Go's defaults.
func (t *ClientTLS) Config() *tls.Config {
	c := t.Source.Client()
	if t.Legacy {
		certs.AllowLegacy(c)
	}
	return c
}

// Certificates returns every source of TLS material that the file names.
func (c *Config) Certificates() []*certs.Source { return c.certificates }

func (c *checker) checkServerTLS(p keyPath, t *ServerTLS) {
	switch {
	case t.Cert == "":
		c.failf(p, "cert and key are needed")
	case t.RequireClientCert && t.ClientCA == "":
		c.failf(p.at("require_client_cert"), "it needs client_ca")
	default:
		t.Source = c.loadCertificates(p, t.Cert, t.Key, t.ClientCA)
	}
}

func (c *checker) checkClientTLS(p keyPath, t *ClientTLS) {
	if *t != (ClientTLS{}) {
		t.Source = c.loadCertificates(p, t.Cert, t.Key, t.CA)
	}
}

func (c *checker) loadCertificates(p keyPath, cert, key, ca string) *certs.Source {
	if (cert == "") != (key == "") {
		c.failf(p, "cert and key go together")
		return nil
	}
	for _, file := range []*string{&cert, &key, &ca} {
		if *file != "" {
			*file = c.path(*file)
		}
	}
	source, err := certs.Load(cert, key, ca)
	if err != nil {
		c.failf(p, "%v", err)
	}
	c.certificates = append(c.certificates, source)
	return source
}
