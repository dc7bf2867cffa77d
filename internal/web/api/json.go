package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"exhibit/internal/audit"
)

// maxJSONBytes limits every request body except those that carry events or an erasure.
const maxJSONBytes = 128 << 10

// readJSON reads the body into v, whatever Content-Type says: by default curl
// labels every body as a form. No body is the same as {}.
func readJSON[T any](r *http.Request, v *T, limit int) error {
	source, err := decoded(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if err != nil {
		return unreadable(err)
	}
	if len(body) > limit {
		return audit.Errorf(audit.TooLarge, codeTooLarge, "the body is longer than %d KiB", limit>>10).WithHint("shorten it")
	}
	if body = bytes.TrimPrefix(body, []byte("\xef\xbb\xbf")); len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	err = json.Unmarshal(body, v, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return audit.Errorf(audit.Malformed, "malformed_json", "the body is not valid JSON at byte %d: %.200v", e.ByteOffset, e.Err).
			WithHint("send one JSON object, with each field once")
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return explainMismatch(e)
	}
	return fmt.Errorf("decode the body: %w", err)
}

// explainMismatch explains valid JSON that is not what the route takes.
func explainMismatch(e *json.SemanticError) error {
	field := strings.ReplaceAll(strings.TrimPrefix(string(e.JSONPointer), "/"), "/", ".")
	switch {
	case errors.Is(e.Err, json.ErrUnknownName):
		refusal := audit.Errorf(audit.Invalid, "unknown_field", "the field %.80q is not known", field)
		if known := fieldsOf(e.GoType); len(known) > 0 {
			return refusal.WithHint("the fields here are %s", strings.Join(known, ", "))
		}
		return refusal.WithHint("this route takes no body")
	case field == "":
		return audit.Errorf(audit.Invalid, codeInvalid, "the body must be a JSON object")
	}
	return audit.Errorf(audit.Invalid, codeInvalid, "%.80s must be %s", field, nameOfType(e.GoType))
}

func fieldsOf(t reflect.Type) (names []string) {
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func nameOfType(t reflect.Type) string {
	switch {
	case t == nil:
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Int || t.Kind() == reflect.Int64:
		return "a whole number"
	case t.Kind() == reflect.Struct:
		return "an object"
	case t == reflect.TypeFor[audit.Values]():
		return "a string, or an array of strings that are not empty"
	case t == reflect.TypeFor[[]string]():
		return "an array of strings"
	}
	return "as /openapi.json describes it"
}

// writeJSON answers with v, and sends it as it is encoded. An empty list is [], never null.
func writeJSON[T any](w http.ResponseWriter, status int, v T) error {
	if status == http.StatusNoContent {
		w.WriteHeader(status)
		return nil
	}
	body := &jsonAnswer{w: w, status: status}
	err := json.MarshalWrite(body, v, jsonv1.DefaultOptionsV1(), json.FormatNilSliceAsNull(false), jsontext.EscapeForHTML(false))
	switch {
	case err == nil:
		_, _ = io.WriteString(w, "\n") // fails only if the client has gone
		return nil
	case body.lost:
		panic(http.ErrAbortHandler) // err names the client's address, which no log may
	case body.begun:
		panic(fmt.Errorf("encode the answer: %w", err)) // logged, and breaks the connection
	}
	return fmt.Errorf("encode the answer: %w", err)
}

// jsonAnswer sends its status with its first bytes, so that an early failure can still be answered.
type jsonAnswer struct {
	w           http.ResponseWriter
	status      int
	begun, lost bool
}

func (a *jsonAnswer) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "application/json")
		a.w.WriteHeader(a.status)
	}
	n, err := a.w.Write(p)
	a.lost = err != nil
	return n, err
}

func writeOK(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(http.StatusOK)
	_, _ = w.Write(body) // fails only if the client has gone
}
