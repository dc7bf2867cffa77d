package compat

import (
	"crypto/sha256"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"exhibit/internal/test"
)

func TestReleasedMigrationsAndFixturesAreNeverEdited(t *testing.T) {
	released := regexp.MustCompile(`^migrations/.*\.sql$|testdata/releases/v\d.*/.*`)
	f := facts{}
	for _, file := range listSource(t) {
		if name := released.FindString(file); name != "" {
			f.add(name, fmt.Sprintf("%x", sha256.Sum256([]byte(readFile(t, filepath.Join(sourceRoot(), file))))))
		}
	}
	checkReleases(t, "sha256.txt", f)
}

func TestExportedGoNamesKeepTheirTypes(t *testing.T) {
	f := facts{}
	for _, name := range []string{"worker", "dispatcher", "migrations"} {
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
			return os.Open(strings.TrimSpace(goTool(t, "list", "-export", "-f", "{{.Export}}", path)))
		}).Import("exhibit/" + name)
		test.Must(t, err)
		for _, declared := range pkg.Scope().Names() {
			f.addGoName(pkg.Name(), pkg.Scope().Lookup(declared))
		}
	}
	checkReleases(t, "go.txt", f)
}

func (f facts) addGoName(owner string, o types.Object) {
	if !o.Exported() {
		return
	}
	subject := owner + "." + o.Name()
	switch o.(type) {
	case *types.Func:
		f.add(subject, "func")
	case *types.Const:
		f.add(subject, "const")
	case *types.Var:
		f.add(subject, "var")
	case *types.TypeName:
		f.add(subject, "type")
		f.addGoMembers(subject, o.Type())
		return
	}
	f.addGoType(subject, "type", o.Type())
}

func (f facts) addGoMembers(subject string, named types.Type) {
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		f.addGoName(subject, method.Obj())
	}
	switch t := named.Underlying().(type) {
	case *types.Struct:
		for field := range t.Fields() {
			f.addGoName(subject, field)
		}
	case *types.Interface:
		for method := range t.Methods() {
			f.add(subject, requires+method.Name()) // of the types that implement it
			f.addGoName(subject, method)
		}
	default:
		f.addGoType(subject, "underlying", t)
	}
}

// addGoType records a type unless it involves one from internal/, which no
// other program can name. It takes a function apart, so that the names of its
// parameters may change and an internal one does not exempt the others.
func (f facts) addGoType(subject, label string, t types.Type) {
	signature, ok := types.Unalias(t).(*types.Signature)
	if !ok {
		if text := types.Unalias(t).String(); !strings.Contains(text, "exhibit/internal/") {
			f.add(subject, label+" "+text)
		}
		return
	}
	label = strings.TrimPrefix(label+" ", "type ")
	f.add(subject, fmt.Sprintf("%stakes %d, returns %d", label, signature.Params().Len(), signature.Results().Len()))
	for kind, list := range map[string]*types.Tuple{"parameter": signature.Params(), "result": signature.Results()} {
		for i := range list.Len() {
			f.addGoType(subject, fmt.Sprintf("%s%s %d", label, kind, i+1), list.At(i).Type())
		}
	}
	if signature.Variadic() {
		f.add(subject, label+"variadic")
	}
}
