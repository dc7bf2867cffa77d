package keyservice

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	vault "github.com/hashicorp/vault/api"
)

// vaultKey is a key of Vault's transit engine. A version's id is its number.
type vaultKey struct {
	client      *vault.Client
	mount, name string
	// tokenFile is read for each call, since an agent may renew it.
	tokenFile string
}

func openVault(name string, settings url.Values) (Key, error) {
	if err := onlySettings(settings, "endpoint", "token_file"); err != nil {
		return nil, err
	}
	cfg := vault.DefaultConfig()
	cfg.MinRetryWait, cfg.MaxRetryWait = 100*time.Millisecond, 200*time.Millisecond
	if endpoint := settings.Get("endpoint"); endpoint != "" {
		cfg.Address, cfg.AgentAddress = endpoint, ""
	} else if cmp.Or(os.Getenv(vault.EnvVaultAddress), cfg.AgentAddress) == "" {
		return nil, errors.New("the key has no server; add ?endpoint=… to its URL, or set VAULT_ADDR")
	}
	client, err := vault.NewClient(cfg)
	if err != nil {
		return nil, fmt.Errorf("read Vault's settings: %w", err)
	}
	mount, name := path.Split(name)
	return vaultKey{client: client, mount: cmp.Or(mount, "transit"), name: name, tokenFile: settings.Get("token_file")}, nil
}

func (k vaultKey) logical() (*vault.Logical, error) {
	if k.tokenFile != "" {
		token, err := os.ReadFile(k.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("read Vault's token: %s", err.Error()) // not to be taken for a key file that is missing
		}
		k.client.SetToken(strings.TrimSpace(string(token)))
	}
	return k.client.Logical(), nil
}

func (k vaultKey) Versions(ctx context.Context) ([]Version, error) {
	logical, err := k.logical()
	if err != nil {
		return nil, err
	}
	answer, err := logical.ReadRawWithContext(ctx, path.Join(k.mount, "keys", k.name))
	if answer != nil {
		defer answer.Body.Close()
	}
	// A proxy without a server behind it may answer 404 too, but not in Vault's form.
	if e, ok := errors.AsType[*vault.ResponseError](err); ok && e.StatusCode == http.StatusNotFound && e.Errors != nil && !e.RawError {
		return nil, fmt.Errorf("%w: Vault has no key %q in a transit engine at %q", ErrWrongKey, k.name, k.mount)
	}
	if err != nil {
		return nil, inOneLine(err)
	}
	var body struct {
		Data struct {
			Type    string
			Derived bool
			Keys    map[int]json.RawMessage // what a version holds depends on the type
		}
	}
	if err := answer.DecodeJSON(&body); err != nil {
		return nil, fmt.Errorf("read Vault's answer: %w", err)
	}
	key := body.Data
	if key.Type != "ed25519" || key.Derived || len(key.Keys) == 0 {
		return nil, fmt.Errorf("%w: its type must be ed25519, and not derived", ErrWrongKey)
	}
	var versions []Version
	for _, n := range slices.Sorted(maps.Keys(key.Keys)) {
		var v struct {
			Public []byte `json:"public_key"`
		}
		if err := json.Unmarshal(key.Keys[n], &v); err != nil || len(v.Public) != ed25519.PublicKeySize {
			return nil, fmt.Errorf("version %d in Vault has no Ed25519 public key", n)
		}
		versions = append(versions, Version{strconv.Itoa(n), v.Public})
	}
	return versions, nil
}

func (k vaultKey) Sign(ctx context.Context, id string, message []byte) ([]byte, error) {
	logical, err := k.logical()
	if err != nil {
		return nil, err
	}
	answer, err := logical.WriteWithContext(ctx, path.Join(k.mount, "sign", k.name), map[string]any{"input": message, "key_version": id})
	if err != nil || answer == nil {
		return nil, inOneLine(cmp.Or(err, errors.New("the answer is empty")))
	}
	signature, _ := answer.Data["signature"].(string) // the caller verifies it
	return base64.StdEncoding.DecodeString(strings.TrimPrefix(signature, "vault:v"+id+":"))
}

func (k vaultKey) AddVersion(ctx context.Context) error {
	logical, err := k.logical()
	if err != nil {
		return err
	}
	if _, err = logical.WriteWithContext(ctx, path.Join(k.mount, "keys", k.name, "rotate"), nil); err != nil {
		return fmt.Errorf("make a new version: %w", inOneLine(err))
	}
	return nil
}

// inOneLine shortens a refusal, which Vault's library spreads over six lines. It leaves out the URL, which may have a password.
func inOneLine(err error) error {
	if e, ok := errors.AsType[*vault.ResponseError](err); ok {
		return fmt.Errorf("the answer is %d: %.200s", e.StatusCode, strings.Join(strings.Fields(strings.Join(e.Errors, "; ")), " "))
	}
	return err
}
