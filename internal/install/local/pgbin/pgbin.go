// Package pgbin finds an installed Postgres and runs its programs. Postgres
// refuses to run as root, so under root they run as another user.
package pgbin

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// OldestMajor is the oldest Postgres that Exhibit runs on.
const OldestMajor = 15

// Account is the user that Postgres runs as. Nil is the current user.
type Account struct {
	Name     string
	UID, GID int
}

// PickAccount returns nil unless this process is root.
func PickAccount() (*Account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for _, name := range []string{"exhibit", "postgres", "nobody"} {
		u, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(u.Uid)
		gid, gidErr := strconv.Atoi(u.Gid)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return &Account{Name: name, UID: uid, GID: gid}, nil
		}
	}
	return nil, errors.New("found no user named exhibit, postgres or nobody, and Postgres does not run as root")
}

// Own makes the account the owner of path.
func (a *Account) Own(path string) error {
	if a == nil {
		return nil
	}
	return os.Lchown(path, a.UID, a.GID)
}

// Installation is a folder of Postgres programs, and the user to run them as.
type Installation struct {
	Dir     string
	Major   int
	Account *Account
}

// Command prepares one of the programs, in a process group of its own. It
// inherits neither credentials nor PG* settings from this process.
func (in Installation) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(in.Dir, program), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	if libs, ok := os.LookupEnv("LD_LIBRARY_PATH"); ok {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+libs)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if a := in.Account; a != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.GID)}
	}
	return cmd
}

// Folders lists where Postgres may be, best first. EXHIBIT_POSTGRES_BIN, if
// set, is the only place.
func Folders() []string {
	if dir := os.Getenv("EXHIBIT_POSTGRES_BIN"); dir != "" {
		return []string{dir}
	}
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin",
	} {
		found, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(found)
		dirs = append(dirs, found...)
	}
	// scripts/tools.sh fetches into these. Root's lies outside its home,
	// which the user that Postgres runs as cannot enter, and serves every user.
	const rootsCache = "/var/cache/exhibit/postgres/bin"
	if os.Geteuid() == 0 {
		return append(dirs, rootsCache)
	}
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return append(dirs, filepath.Join(cache, "exhibit/postgres/bin"), rootsCache)
	}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".cache/exhibit/postgres/bin"))
	}
	return append(dirs, rootsCache)
}

// Find returns the first installation in dirs that the account can run and
// that has the given major version; 0 takes any that Exhibit supports.
func Find(dirs []string, account *Account, major int) (Installation, error) {
	var skipped []string
	for _, dir := range dirs {
		program, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
		if err == nil {
			program, err = filepath.Abs(program)
		}
		if err != nil {
			continue
		}
		in := Installation{Dir: filepath.Dir(program), Account: account}
		in.Major, err = in.version()
		switch {
		case err != nil:
			skipped = append(skipped, fmt.Sprintf("%s %v", in.Dir, err))
		case in.Major < OldestMajor, major != 0 && in.Major != major:
			skipped = append(skipped, fmt.Sprintf("%s has version %d", in.Dir, in.Major))
		default:
			return in, nil
		}
	}
	message := fmt.Sprintf("found no Postgres %d or later", OldestMajor)
	if major != 0 {
		message = fmt.Sprintf("found no Postgres %d, the version that made the data", major)
	}
	if len(skipped) > 0 {
		slices.Sort(skipped)
		message += " (" + strings.Join(slices.Compact(skipped), "; ") + ")"
	}
	return Installation{}, errors.New(message)
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

func (in Installation) version() (int, error) {
	if _, err := os.Stat(filepath.Join(in.Dir, "initdb")); err != nil {
		return 0, errors.New("has no initdb")
	}
	out, err := in.Command("postgres", "--version").Output()
	if errors.Is(err, os.ErrPermission) && in.Account != nil {
		return 0, fmt.Errorf("cannot be run by the user %s, and Postgres does not run as root", in.Account.Name)
	}
	if err != nil {
		return 0, fmt.Errorf("does not run: %w", err)
	}
	match := versionPattern.FindSubmatch(out)
	if match == nil {
		return 0, errors.New("prints no version")
	}
	return strconv.Atoi(string(match[1]))
}

// PathFor returns the path by which cmd can use the open folder dir. The account
// may have no access to the folders above it, so where the system allows, cmd
// inherits dir as a descriptor, and their permissions need not change.
func (in Installation) PathFor(cmd *exec.Cmd, dir *os.File) string {
	if _, err := os.Stat("/proc/self/fd"); in.Account == nil || err != nil {
		return dir.Name()
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, dir)
	return "/proc/self/fd/" + strconv.Itoa(2+len(cmd.ExtraFiles))
}
