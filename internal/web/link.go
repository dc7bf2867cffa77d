package web

import (
	"net/http"
	"net/url"
	"strings"
)

// LinkPath is the console's page at which a link signs in.
const LinkPath = "/sign-in/link"

// LinkURL returns the address at which a link's code signs in, on the console at base.
func LinkURL(base, code string) string {
	return strings.TrimRight(base, "/") + LinkPath + "?" + url.Values{"code": {code}}.Encode()
}

// BaseURL returns where browsers reach the console: publicURL or, without one, where r was sent.
// A forged Host or X-Forwarded-Proto changes only the answer that its sender gets.
func BaseURL(r *http.Request, publicURL string) string {
	switch {
	case publicURL != "":
		return publicURL
	case HTTPS(r):
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// HTTPS reports whether r came by https, to this server or to a proxy that says so.
func HTTPS(r *http.Request) bool { return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" }
