// Package tsatest runs an RFC 3161 timestamp authority for tests.
package tsatest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/digitorus/timestamp"

	"exhibit/internal/test"
)

// Authority serves on loopback until the test ends.
type Authority struct {
	URL string
	// RootsFile holds the root certificate as PEM, and Roots the same as a pool.
	RootsFile string
	Roots     *x509.CertPool
	// Down makes it answer 503.
	Down atomic.Bool
	// Requests counts all requests, including those while it was down.
	Requests atomic.Int64

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Start starts an authority with a root of its own.
func Start(t testing.TB) *Authority {
	t.Helper()
	root, rootKey := certify(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test root"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	// RFC 3161 wants this extension to be critical, which ExtKeyUsage cannot say.
	usage, err := asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}})
	test.Must(t, err)
	a := &Authority{RootsFile: filepath.Join(t.TempDir(), "roots.pem"), Roots: x509.NewCertPool()}
	a.certificate, a.key = certify(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test authority"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: usage}},
	}, root, rootKey)
	a.Roots.AddCert(root)
	test.Must(t, os.WriteFile(a.RootsFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), 0o644))
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// ServeHTTP answers one timestamp query.
func (a *Authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.Requests.Add(1)
	if a.Down.Load() {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	response, err := a.answer(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/timestamp-reply")
	_, _ = w.Write(response) // the client reports a broken connection
}

func (a *Authority) answer(body io.Reader) ([]byte, error) {
	query, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	req, err := timestamp.ParseRequest(query)
	if err != nil {
		return nil, err
	}
	stamp := timestamp.Timestamp{
		HashAlgorithm: req.HashAlgorithm, HashedMessage: req.HashedMessage, Nonce: req.Nonce,
		Time: time.Now().UTC(), Policy: asn1.ObjectIdentifier{2, 999, 1}, AddTSACertificate: req.Certificates,
	}
	return stamp.CreateResponseWithOpts(a.certificate, a.key, crypto.SHA256)
}

func certify(t testing.TB, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	test.Must(t, err)
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	test.Must(t, err)
	certificate, err := x509.ParseCertificate(der)
	test.Must(t, err)
	return certificate, key
}
