package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"exhibit/internal/install/atomicfile"
	"exhibit/internal/install/local/pgbin"
)

const (
	socketName = ".s.PGSQL.5432"
	// longestSocketPath is the lowest limit of any Unix.
	longestSocketPath = 103
)

// cluster is a Postgres data directory, with the programs that run it.
type cluster struct {
	home     home
	programs pgbin.Installation
	// listen holds the arguments that tell Postgres where to listen, and url connects there.
	listen []string
	url    string
}

// prepareCluster finds Postgres, and makes the data directory if there is none.
func prepareCluster(ctx context.Context, h home, log *slog.Logger) (*cluster, error) {
	major, err := dataVersion(h)
	if err != nil {
		return nil, err
	}
	account, err := serverAccount(h)
	if err != nil {
		return nil, fmt.Errorf("prepare the private Postgres: %w", err)
	}
	c := &cluster{home: h}
	if c.programs, err = pgbin.Find(pgbin.Folders(), account, major); err != nil {
		return nil, fmt.Errorf("local mode needs Postgres's programs, and %w\n"+
			"hint: install them (apt install postgresql, dnf install postgresql-server, brew install postgresql@18), "+
			"name their folder in EXHIBIT_POSTGRES_BIN, or use a running Postgres with --database-url", err)
	}
	if major == 0 {
		log.Info("making a private Postgres", "folder", string(h))
		if err := c.create(ctx); err != nil {
			return nil, fmt.Errorf("make the private Postgres: %w", err)
		}
	}
	password, err := os.ReadFile(h.password())
	if err != nil {
		return nil, fmt.Errorf("read the private Postgres's password: %w\nhint: restore the file from the backup that the data came from", err)
	}
	return c, c.chooseAddress(strings.TrimSpace(string(password)))
}

// dataVersion returns the major version that made the data, or 0 if there is none.
func dataVersion(h home) (int, error) {
	if _, err := os.Stat(h.server("data")); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	text, err := os.ReadFile(h.server("data", "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("read the private Postgres's version: %w", err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || major < 1 {
		return 0, fmt.Errorf("%s is damaged\nhint: restore the data folder from a backup", h.server("data", "PG_VERSION"))
	}
	return major, nil
}

// serverAccount makes the server's folder and returns the user to run as.
// Under root that is the folder's owner. If root owns it, because it is new or
// was copied from a backup, it is given to an unprivileged user.
func serverAccount(h home) (*pgbin.Account, error) {
	if err := os.MkdirAll(h.server(), 0o700); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	info, err := os.Stat(h.server())
	if err != nil {
		return nil, err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		return &pgbin.Account{Name: fmt.Sprint(owner.Uid), UID: int(owner.Uid), GID: int(owner.Gid)}, nil
	}
	account, err := pgbin.PickAccount()
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(h.server(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == h.server() {
			return err
		}
		return account.Own(path)
	})
	if err != nil {
		return nil, err
	}
	return account, account.Own(h.server()) // last, so that a crash before it repeats the rest
}

// create runs initdb in a temporary folder, so that a crash leaves no half-made data.
func (c *cluster) create(ctx context.Context) error {
	dir, err := c.lockServerDir(ctx)
	if err != nil {
		return err
	}
	defer dir.Close()
	password, pwfile := []byte(rand.Text()), c.home.server("password")
	if err := errors.Join(os.RemoveAll(c.home.server("new")), atomicfile.Write(c.home.password(), password),
		atomicfile.Write(pwfile, password), c.programs.Account.Own(pwfile)); err != nil {
		return err
	}
	initdb, path := c.command("initdb", dir)
	initdb.Args = append(initdb.Args, "-D", path+"/new", "--pwfile="+path+"/password", "--username=exhibit",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--data-checksums")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return errors.Join(os.Remove(pwfile), atomicfile.Rename(c.home.server("new"), c.home.server("data")))
}

// chooseAddress prefers a socket in the private folder. If that path is too
// long or has a comma, it takes a loopback port, which the password protects.
func (c *cluster) chooseAddress(password string) error {
	u := url.URL{Scheme: "postgres", User: url.UserPassword("exhibit", password), Path: "/postgres", RawQuery: "sslmode=disable"}
	if socket := c.home.server(socketName); len(socket) <= longestSocketPath && !strings.Contains(socket, ",") {
		c.listen = []string{"-h", "", "-p", "5432", "-k", "..", "--unix_socket_permissions=0700"} // relative to "data"
		u.RawQuery += "&port=5432&host=" + strings.ReplaceAll(url.QueryEscape(c.home.server()), "+", "%20")
		c.url = u.String()
		return nil
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("find a port for the private Postgres: %w", err)
	}
	u.Host = l.Addr().String()
	c.listen, c.url = []string{"-h", u.Hostname(), "-p", u.Port(), "-k", ""}, u.String()
	return l.Close()
}
