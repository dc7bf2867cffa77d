// Package keyservicetest starts a real Vault, and a stand-in for AWS KMS.
package keyservicetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	vault "github.com/hashicorp/vault/api"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// Policy is what docs/keys.md gives a server.
const Policy = `
path "transit/keys/*" { capabilities = ["read"] }
path "transit/sign/*" { capabilities = ["update"] }`

// Vault is a private server with a transit engine. It keeps its keys over a restart, after which it is sealed.
type Vault struct {
	*env.Server
	// Root has every right.
	Root *vault.Client

	t         testing.TB
	unsealKey string
}

// StartVault starts a Vault that has an Ed25519 key of each name.
func StartVault(t testing.TB, keys ...string) *Vault {
	t.Helper()
	program := env.Tool(t, "vault")
	v := &Vault{t: t, Server: env.StartProgram(t, "vault", func(addr, dir string) *exec.Cmd {
		config := filepath.Join(dir, "vault.hcl")
		test.Must(t, os.WriteFile(config, fmt.Appendf(nil, `
			disable_mlock = true
			disable_clustering = true
			storage "file" { path = %q }
			listener "tcp" {
				address = %q
				tls_disable = true
			}`, filepath.Join(dir, "data"), addr), 0o600))
		cmd := exec.Command(program, "server", "-config", config)
		cmd.Env = []string{"HOME=" + dir}
		return cmd
	})}
	var err error
	v.Root, err = vault.NewClient(&vault.Config{Address: v.URL})
	test.Must(t, err)
	made, err := v.Root.Sys().Init(&vault.InitRequest{SecretShares: 1, SecretThreshold: 1})
	test.Must(t, err)
	v.unsealKey = made.Keys[0]
	v.Root.SetToken(made.RootToken)
	v.Unseal()
	test.Must(t, v.Root.Sys().Mount("transit", &vault.MountInput{Type: "transit"}))
	for _, name := range keys {
		v.Write("transit/keys/"+name, "type", "ed25519")
	}
	return v
}

// Unseal opens a sealed Vault.
func (v *Vault) Unseal() {
	v.t.Helper()
	_, err := v.Root.Sys().Unseal(v.unsealKey)
	test.Must(v.t, err)
}

// Write is `vault write` with names and values in turn.
func (v *Vault) Write(path string, pairs ...string) {
	v.t.Helper()
	data := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = pairs[i+1]
	}
	_, err := v.Root.Logical().Write(path, data)
	test.Must(v.t, err)
}

// TokenFile returns a file with a new token that has the policy, or every right if that is empty.
func (v *Vault) TokenFile(policy string) string {
	v.t.Helper()
	dir := v.t.TempDir()
	request := &vault.TokenCreateRequest{}
	if policy != "" {
		request.Policies = []string{filepath.Base(dir)}
		test.Must(v.t, v.Root.Sys().PutPolicy(filepath.Base(dir), policy))
	}
	token, err := v.Root.Auth().Token().Create(request)
	test.Must(v.t, err)
	path := filepath.Join(dir, "token")
	test.Must(v.t, os.WriteFile(path, []byte(token.Auth.ClientToken+"\n"), 0o600))
	return path
}

// KeyURL returns what --signing-key and --ledger-key take.
func (v *Vault) KeyURL(name, tokenFile string) string {
	return "vault://transit/" + name + "?endpoint=" + v.URL + "&token_file=" + tokenFile
}
