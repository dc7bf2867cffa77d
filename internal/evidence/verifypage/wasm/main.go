// Command wasm is the program inside exhibit-verify.html. It does one task: the request is JSON on
// standard input, and the answer goes to standard output. static/worker.js gives it the user's
// files as a read-only folder. Text in an answer has been through audit.Escape.
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"

	"filippo.io/age"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/version"
)

// box is a place on the page for files of one purpose.
type box string

const (
	boxPackage  box = "package"
	boxKey      box = "key"
	boxIdentity box = "identity"
	boxSince    box = "since"
	boxAgainst  box = "against"
	boxRoots    box = "roots"
)

type request struct {
	Task        string           `json:"task"`
	Files       []file           `json:"files"`
	Require     []verifier.Claim `json:"require"`
	AllowErased bool             `json:"allowErased"`
}

type file struct {
	Path string `json:"path"`
	// Box is empty for a file that the user has left to the page to place.
	Box box `json:"box"`
}

func main() {
	if err := run(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, audit.Escape(err.Error()))
		os.Exit(1)
	}
}

func run(in io.Reader, out io.Writer) error {
	var r request
	if err := json.NewDecoder(in).Decode(&r); err != nil {
		return err
	}
	answer := json.NewEncoder(out)
	switch r.Task {
	case "version":
		return answer.Encode(version.Describe())
	case "identify":
		var all []identified
		for _, f := range r.Files {
			all = append(all, identify(f))
		}
		return answer.Encode(all)
	case "hash":
		sums, err := hashAll(r.Files)
		if err != nil {
			return err
		}
		return answer.Encode(sums)
	case "check":
		return answer.Encode(check(r.command()))
	case "decrypt":
		return decrypt(out, r.command())
	}
	return fmt.Errorf("there is no task %q", r.Task)
}

// command returns the call of exhibit-verify that the request stands for.
func (r request) command() *verifycmd.Cmd {
	c := &verifycmd.Cmd{Require: r.Require, AllowErased: r.AllowErased}
	for _, f := range r.Files {
		switch f.Box {
		case boxPackage:
			if c.Package == "" {
				c.Package = f.Path
			} else {
				c.More = append(c.More, f.Path)
			}
		case boxKey:
			c.Key = f.Path
		case boxIdentity:
			c.Identity = append(c.Identity, f.Path)
		case boxSince:
			c.Since = f.Path
		case boxAgainst:
			c.Against = f.Path
		case boxRoots:
			c.TimestampRoots = f.Path
		}
	}
	return c
}

// hashAll returns the SHA-256 of each file by its path. An identity is secret, and so has no place in a report.
func hashAll(files []file) (map[string]string, error) {
	sums := map[string]string{}
	for _, f := range files {
		if f.Box == boxIdentity {
			continue
		}
		sum := sha256.New()
		if err := read(f.Path, func(r io.Reader) error { _, err := io.Copy(sum, r); return err }); err != nil {
			return nil, err
		}
		sums[f.Path] = hex.EncodeToString(sum.Sum(nil))
	}
	return sums, nil
}

// decrypt writes the ZIP file that is inside the command's package.
func decrypt(out io.Writer, c *verifycmd.Cmd) error {
	opts, err := c.Options()
	if err != nil {
		return err
	}
	return read(c.Package, func(r io.Reader) error {
		plain, err := age.Decrypt(r, opts.Identities...)
		if err == nil {
			_, err = io.Copy(out, plain)
		}
		return err
	})
}

func read(path string, use func(io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(&collectingReader{r: f})
}

// collectingReader runs the garbage collector now and then. Each read and write leaves a JavaScript
// buffer that only Go's collector releases, and a plain copy allocates too little to start it.
type collectingReader struct {
	r     io.Reader
	since int
}

func (c *collectingReader) Read(p []byte) (int, error) {
	if c.since += len(p); c.since > 4<<20 {
		c.since = 0
		runtime.GC()
	}
	return c.r.Read(p)
}
