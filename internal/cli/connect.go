package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/install/local"
)

const defaultURL = "http://127.0.0.1:8470"

// clientFlags is embedded by every command that talks to a server.
type clientFlags struct {
	URL    string `group:"Server" help:"The server's address. Default: the local server's." placeholder:"URL"`
	Token  string `group:"Server" help:"An access token. Default: the local server's operator token." placeholder:"TOKEN"`
	Tenant string `group:"Server" help:"The tenant to work on (default ${default})." default:"default" placeholder:"NAME"`
	Data   string `group:"Server" help:"The local server's data folder." placeholder:"DIR"`
	JSON   bool   `help:"Print JSON."`
}

// connect returns a client for the server that the flags name, or else for the
// local one. The local operator token is never sent to any other server.
func (f *clientFlags) connect() (*client.Client, error) {
	url, token := strings.TrimRight(f.URL, "/"), strings.TrimSpace(f.Token)
	if url == "" || token == "" {
		localURL, err := readLocal(f.Data, "server.url")
		if err != nil {
			return nil, err
		}
		localURL = strings.TrimRight(localURL, "/")
		switch {
		case token != "":
			url = cmp.Or(localURL, defaultURL)
		case url == "" && localURL == "":
			return nil, noLocalServer()
		case url != "" && url != localURL:
			return nil, usagef("--url needs a token, since it does not name the local server").
				WithHint("give --token or set EXHIBIT_TOKEN")
		default:
			url = localURL
			if token, err = readLocal(f.Data, "admin.token"); err != nil {
				return nil, err
			}
			if token == "" {
				return nil, usagef("the data folder has no admin.token").WithHint("give --token or set EXHIBIT_TOKEN")
			}
		}
	}
	c, err := client.New(url, token)
	if err != nil {
		return nil, usagef("%v", err)
	}
	return c, nil
}

func noLocalServer() error {
	return audit.Errorf(audit.Unavailable, "no_server", "no local server is running").
		WithHint("start one with `exhibit serve`, name its folder with --data, or name another server with --url and --token")
}

// callAndPrint makes one call to the server and prints the result: as JSON, or by show.
func callAndPrint[T any](term *terminal, f *clientFlags, call func(*client.Client) (T, error), show func(T)) error {
	c, err := f.connect()
	if err != nil {
		return err
	}
	result, err := call(c)
	if err != nil {
		return err
	}
	if f.JSON {
		return term.printJSON(result)
	}
	show(result)
	return nil
}

// readLocal returns the text of a file in the data folder, or "" if there is none.
func readLocal(data, name string) (string, error) {
	dir, err := dataDir(data)
	if err != nil {
		return "", nil // with no home folder there is no local server
	}
	b, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("find the local server: %w", err)
	}
	return strings.TrimSpace(string(b)), nil
}

// dataDir returns the folder that --data names, or else the user's default one.
func dataDir(flag string) (string, error) {
	if flag != "" {
		return flag, nil
	}
	return local.DefaultDataDir()
}
