// Package certs turns PEM files into TLS settings that follow the files, so
// that a renewed certificate is used without a restart.
//
// Files that cannot be read at first are an error. Later, such as halfway
// through a renewal, the last good certificate stays in use.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
	"time"
)

// recheck is how long files are trusted not to have changed.
const recheck = time.Second

// A Source is a certificate with its key, and the authorities to trust. Either may be missing.
type Source struct {
	certFile, keyFile, caFile string

	mu      sync.Mutex
	read    time.Time
	current material
}

type material struct {
	certificate *tls.Certificate
	authorities *x509.CertPool // nil for the system's
}

// Load reads the files that are named.
func Load(certFile, keyFile, caFile string) (s *Source, err error) {
	s = &Source{certFile: certFile, keyFile: keyFile, caFile: caFile, read: time.Now()}
	s.current, err = s.readFiles()
	return s, err
}

func (s *Source) readFiles() (m material, err error) {
	if s.certFile != "" {
		pair, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
		if err != nil {
			return m, fmt.Errorf("the certificate %s with the key %s: %w", s.certFile, s.keyFile, err)
		}
		m.certificate = &pair
	}
	if s.caFile != "" {
		pem, err := os.ReadFile(s.caFile)
		if err != nil {
			return m, err
		}
		m.authorities = x509.NewCertPool()
		if !m.authorities.AppendCertsFromPEM(pem) {
			return m, fmt.Errorf("%s holds no PEM certificate", s.caFile)
		}
	}
	return m, nil
}

func (s *Source) get() material {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.read) > recheck {
		if fresh, err := s.readFiles(); err == nil {
			s.current = fresh
		}
		s.read = time.Now()
	}
	return s.current
}

// Expiry returns the certificate's file and when it expires. The file is "" if there is none.
func (s *Source) Expiry() (file string, at time.Time) {
	if s == nil || s.certFile == "" {
		return "", at
	}
	return s.certFile, s.get().certificate.Leaf.NotAfter
}

// Server returns the settings for one incoming connection. With authorities, it asks for a client certificate.
func (s *Source) Server(requireClient bool) *tls.Config {
	m := s.get()
	c := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*m.certificate}, ClientCAs: m.authorities}
	if requireClient {
		c.ClientAuth = tls.RequireAndVerifyClientCert
	} else if m.authorities != nil {
		c.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return c
}

// Client returns the settings for outgoing connections. For a nil Source it returns nil, which means Go's defaults.
// Each handshake gets the latest certificate, but the trusted authorities stay as they are now.
func (s *Source) Client() *tls.Config {
	if s == nil {
		return nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: s.get().authorities}
	if s.certFile != "" {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return s.get().certificate, nil }
	}
	return c
}

// AllowLegacy lets a client renegotiate, which is how IIS asks for a client certificate, and use RSA key exchange, which
// has no forward secrecy. The version is still TLS 1.2 or later, and the server is still verified.
func AllowLegacy(c *tls.Config) {
	c.Renegotiation = tls.RenegotiateFreelyAsClient
	for _, suite := range tls.CipherSuites() {
		c.CipherSuites = append(c.CipherSuites, suite.ID)
	}
	c.CipherSuites = append(c.CipherSuites,
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
}
