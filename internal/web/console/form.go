package console

import (
	"net/url"
	"strconv"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// wholeNumber reads a field of a form.
func wholeNumber(form url.Values, name string) (*int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(form.Get(name)))
	if err != nil {
		return nil, audit.Errorf(audit.Invalid, "invalid_request", "%s is %.20q, and must be a whole number", audit.Field(name), form.Get(name))
	}
	return &n, nil
}

// checkMasking refuses a form whose field would not be stored as it was typed, until the
// form has shown what will be stored. The template "masked" shows it, and sends it back.
func checkMasking(form url.Values, name string) error {
	typed, shown := strings.TrimSpace(form.Get(name)), form.Get("masked")
	stored := redact.Text(typed)
	if stored == typed {
		form.Del("masked")
		return nil
	}
	if form.Set("masked", stored); stored == shown {
		return nil
	}
	return audit.Errorf(audit.Conflict, "masked", "%s has what looks like a secret or a control character, and would be stored changed", audit.Field(name)).
		WithHint("nothing was done yet: reword it, or send the form again to accept the change")
}

func recipientsOf(form url.Values) []string {
	return strings.Fields(strings.ReplaceAll(form.Get("recipients"), ",", " "))
}

func columnsOf(form url.Values) (paths []string) {
	for line := range strings.Lines(form.Get("columns")) {
		if path := strings.TrimSpace(line); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}
