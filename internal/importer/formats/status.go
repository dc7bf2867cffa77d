package formats

import (
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"exhibit/internal/audit"
)

// statusOf reads a word or an HTTP status as an event's status, or returns "".
// It leaves 0 and 1 alone, since each means success in some logs.
func statusOf(word string) string {
	word = strings.ToLower(strings.Trim(norm.NFKC.String(word), " .!"))
	switch word {
	case "success", "succeeded", "successful", "ok", "true", "yes", "allow", "allowed", "granted",
		"pass", "passed", "accepted", "audit success":
		return audit.StatusSuccess
	case "failure", "failed", "fail", "unsuccessful", "error", "false", "no", "deny", "denied", "blocked",
		"rejected", "refused", "forbidden", "unauthorized", "audit failure":
		return audit.StatusFailure
	case audit.StatusUnknown:
		return audit.StatusUnknown
	}
	switch code, _ := strconv.Atoi(word); {
	case 100 <= code && code < 400:
		return audit.StatusSuccess
	case 400 <= code && code < 600:
		return audit.StatusFailure
	}
	return ""
}
