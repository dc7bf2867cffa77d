package keyservicetest

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"exhibit/internal/test/env"
)

// KMS answers GetPublicKey and Sign as AWS's reference describes them. moto has no Ed25519 keys.
type KMS struct {
	// Down makes it answer as in an outage.
	Down atomic.Bool
	// Calls counts the requests.
	Calls atomic.Int64

	url  string
	mu   sync.Mutex
	keys map[string]crypto.Signer // by ARN
	arns map[string]string        // by alias and by ARN
}

// StartKMS starts a KMS that has an Ed25519 key under each alias. The test's package must use env.Main.
func StartKMS(t testing.TB, aliases ...string) *KMS {
	k := &KMS{keys: map[string]crypto.Signer{}, arns: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(k.serve))
	t.Cleanup(server.Close)
	k.url = server.URL
	for _, alias := range aliases {
		k.Create(alias)
	}
	return k
}

// Create makes an Ed25519 key, points the alias at it, and returns its ARN.
func (k *KMS) Create(alias string) string {
	_, key, _ := ed25519.GenerateKey(nil) // the default source of randomness cannot fail
	return k.Import(alias, key)
}

// Import is Create for a key of any kind.
func (k *KMS) Import(alias string, key crypto.Signer) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	arn := fmt.Sprintf("arn:aws:kms:%s:111122223333:key/%036d", env.Region, len(k.keys))
	k.keys[arn], k.arns[arn], k.arns["alias/"+alias] = key, arn, arn
	return arn
}

// KeyURL returns what --signing-key and --ledger-key take, for "alias/NAME" or an ARN.
func (k *KMS) KeyURL(id string) string { return "awskms://" + id + "?endpoint=" + k.url }

func (k *KMS) serve(w http.ResponseWriter, r *http.Request) {
	k.Calls.Add(1)
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	refuse := func(status int, kind string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"__type":%q,"message":"refused by the stand-in"}`, kind)
	}
	var in struct {
		KeyID                         string `json:"KeyId"`
		Message                       []byte
		MessageType, SigningAlgorithm string
	}
	err := json.NewDecoder(r.Body).Decode(&in)
	k.mu.Lock()
	arn := k.arns[in.KeyID]
	key := k.keys[arn]
	k.mu.Unlock()
	out := struct {
		KeyID                string `json:"KeyId"`
		PublicKey, Signature []byte `json:",omitempty"`
	}{KeyID: arn}
	switch operation := r.Header.Get("X-Amz-Target"); {
	case k.Down.Load():
		refuse(http.StatusInternalServerError, "KMSInternalException")
		return
	case !strings.Contains(r.Header.Get("Authorization"), "/"+env.Region+"/kms/aws4_request"):
		refuse(http.StatusBadRequest, "InvalidSignatureException")
		return
	case err != nil: // refused below
	case key == nil:
		refuse(http.StatusBadRequest, "NotFoundException")
		return
	case operation == "TrentService.GetPublicKey":
		out.PublicKey, err = x509.MarshalPKIXPublicKey(key.Public())
	case operation == "TrentService.Sign" && in.MessageType == "RAW" && in.SigningAlgorithm == "ED25519_SHA_512" && len(in.Message) <= 4096:
		out.Signature, err = key.Sign(nil, in.Message, crypto.Hash(0))
	default:
		err = http.ErrNotSupported
	}
	if err != nil {
		refuse(http.StatusBadRequest, "ValidationException")
		return
	}
	_ = json.NewEncoder(w).Encode(out) // the client notices an answer that is cut off
}
