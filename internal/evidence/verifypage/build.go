// Package verifypage builds exhibit-verify.html, which checks packages in a browser. The
// page holds the program in wasm/, compiled to WebAssembly, and the files in static/.
package verifypage

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
)

const (
	folder        = "internal/evidence/verifypage/"
	static        = folder + "static/"
	consoleStatic = "internal/web/console/static/"
)

// Build returns the page for the repository at root. The same commit and version of Go give the same bytes.
// The page names the version that Go finds, unless one is given.
func Build(root, version string) ([]byte, error) {
	program, err := compile(root, version)
	if err != nil {
		return nil, err
	}
	goRoot, err := runGo(root, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	var unread error
	read := func(dir string, names ...string) (text string) {
		for _, name := range names {
			content, err := os.ReadFile(filepath.Join(dir, name))
			text, unread = text+string(content), errors.Join(unread, err)
		}
		return text
	}
	layout := read(root, static+"page.html")
	parts := struct{ Style, Script, Worker, Mark, Program string }{
		Style:   read(root, consoleStatic+"base.css", consoleStatic+"parts.css", static+"page.css"),
		Script:  read(root, static+"tasks.js", static+"result.js", static+"page.js"),
		Worker:  read(root, static+"worker.js") + read(goRoot, "lib/wasm/wasm_exec.js"),
		Mark:    read(root, consoleStatic+"mark.svg"),
		Program: string(program),
	}
	if unread != nil {
		return nil, unread
	}
	t, err := template.New("page").Funcs(template.FuncMap{"base64": toBase64, "hash": policyHash}).Parse(layout)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err = t.Execute(&page, parts)
	return page.Bytes(), err
}

func toBase64(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

// policyHash names an inline script or style in a Content-Security-Policy.
func policyHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + toBase64(string(sum[:])) + "'"
}

// compile returns the program as gzipped WebAssembly.
func compile(root, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "verifypage-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "program.wasm")
	if _, err := runGo(root, "build", "-trimpath", "-ldflags=-s -X exhibit/internal/version.linked="+version, "-o", path, "./"+folder+"wasm"); err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(program)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func runGo(root string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = root, &complaint
	// GOFLAGS is replaced, because flags that the builder has set would change the bytes.
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=-mod=readonly")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &complaint)
	}
	return strings.TrimSpace(string(out)), nil
}
