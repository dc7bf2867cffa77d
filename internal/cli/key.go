package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/install/keys"
	"exhibit/internal/install/keys/keyservice"
	"exhibit/internal/ledger"
)

type keyCmd struct {
	Show   keyShowCmd   `cmd:"" help:"Print the key file: the public keys that a recipient checks packages with."`
	Rotate keyRotateCmd `cmd:"" help:"Make new keys, or move to keys in AWS KMS or Vault. Running servers pick them up, and old packages still verify."`
}

type keyShowCmd struct {
	KeyFile string `placeholder:"FILE" help:"Where the key file is, if not in the data folder."`
	clientFlags
}

// Help is shown under the command's usage.
func (*keyShowCmd) Help() string {
	return `Asks the server of --url, which needs no token for this, or else reads the data folder.

    exhibit key show > keys.pem`
}

func (cmd *keyShowCmd) Run(ctx context.Context, term *terminal) error {
	file, err := cmd.load(ctx)
	if err != nil {
		return err
	}
	if cmd.JSON {
		return term.printKeys(file)
	}
	text, err := file.Encode()
	if err != nil {
		return err
	}
	return term.print(string(text))
}

func (cmd *keyShowCmd) load(ctx context.Context) (ledger.KeyFile, error) {
	if cmd.URL != "" {
		c, err := client.New(cmd.URL, "")
		if err != nil {
			return nil, usagef("%v", err)
		}
		return c.KeyFile(ctx)
	}
	dir, err := dataDir(cmd.Data)
	if err != nil {
		return nil, err
	}
	file, err := keys.Open(keys.Paths{Dir: dir, KeyFile: cmd.KeyFile}).KeyFile()
	if errors.Is(err, fs.ErrNotExist) && cmd.KeyFile == "" {
		return nil, audit.Errorf(audit.NotFound, "no_keys", "%s has no key file", dir).
			WithHint("name the server with --url, or its folder with --data")
	}
	return file, err
}

func (t *terminal) printKeys(file ledger.KeyFile) error {
	type key struct {
		Purpose   ledger.Purpose `json:"purpose"`
		ID        string         `json:"id"`
		PublicKey []byte         `json:"public_key"`
	}
	var list []key
	for _, k := range file {
		list = append(list, key{k.Purpose, ledger.KeyID(k.Key), k.Key})
	}
	return t.printJSON(map[string][]key{"keys": list})
}

type keyRotateCmd struct {
	Kinds []keys.Kind `arg:"" optional:"" name:"kind" help:"package, ledger, fingerprint or intake. Default: all four."`

	Data         string `placeholder:"DIR" help:"The data folder. Default: the local server's."`
	SigningKey   string `group:"Files outside the data folder" placeholder:"FILE|URL" help:"The package key: a file, awskms://… or vault://…."`
	LedgerKey    string `group:"Files outside the data folder" placeholder:"FILE|URL" help:"The ledger key, in the same forms."`
	KeyFile      string `group:"Files outside the data folder" placeholder:"FILE" help:"The public keys."`
	Keyring      string `group:"Files outside the data folder" placeholder:"FILE" help:"The fingerprint keys."`
	IntakeSecret string `group:"Files outside the data folder" placeholder:"FILE" help:"The intake secret."`
	JSON         bool   `help:"Print the public keys as JSON."`
}

// Help is shown under the command's usage.
func (*keyRotateCmd) Help() string {
	return `For a key in a service, this adds its newest version to the key file. If that is listed already, Vault makes another.

    exhibit key rotate package ledger --signing-key vault://transit/package --ledger-key vault://transit/ledger`
}

func (cmd *keyRotateCmd) Run(_ context.Context, term *terminal) error {
	kinds := cmd.Kinds
	if len(kinds) == 0 {
		kinds = keys.Kinds()
	}
	for _, kind := range kinds {
		if !slices.Contains(keys.Kinds(), kind) {
			return usagef("%q is not a kind of key", kind).WithHint("name package, ledger, fingerprint or intake, or none for all")
		}
	}
	dir, err := dataDir(cmd.Data)
	if err != nil {
		return err
	}
	k := keys.Open(keys.Paths{
		Dir: dir, SigningKey: cmd.SigningKey, LedgerKey: cmd.LedgerKey, KeyFile: cmd.KeyFile, Keyring: cmd.Keyring, IntakeSecret: cmd.IntakeSecret,
	})
	if err := k.Rotate(kinds...); err != nil {
		return err
	}
	file, err := k.KeyFile()
	if err != nil {
		return err
	}
	if cmd.JSON {
		return term.printKeys(file)
	}
	signers := false
	for _, kind := range kinds {
		if i := slices.IndexFunc(file, func(k ledger.TrustedKey) bool { return string(k.Purpose) == string(kind) }); i >= 0 {
			signers = true
			term.sayf("Rotated the %s key. The new one has the id %s.", kind, ledger.KeyID(file[i].Key))
		} else {
			term.sayf("Rotated the %s secret.", kind)
		}
	}
	term.sayf("A server puts this on the trail as soon as it sees the new files.")
	term.sayf("Back the files up, and copy them to any process that keeps its own.")
	for _, moved := range []struct {
		kind      keys.Kind
		url, file string
	}{{keys.Package, cmd.SigningKey, "signing-key.pem"}, {keys.Ledger, cmd.LedgerKey, "ledger-key.pem"}} {
		path := filepath.Join(dir, moved.file)
		if _, err := os.Stat(path); err == nil && keyservice.IsURL(moved.url) && slices.Contains(kinds, moved.kind) {
			term.sayf("Restart the servers with the same URL, and then delete %s: until then they sign with that.", path)
		}
	}
	if signers {
		term.sayf("Recipients of new packages need the new key file, from `exhibit key show`.")
	}
	return nil
}
