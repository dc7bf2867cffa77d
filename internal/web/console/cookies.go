package console

import (
	"net/http"
	"net/url"
	"strings"

	"exhibit/internal/web"
)

// cookieKind says how the cookies of one browser are named and set.
type cookieKind struct {
	// secure reports whether the browser uses https.
	secure bool
	// partitioned cookies reach a frame in another site. The browser keeps a separate set for each site in
	// its address bar, so a site that embeds the console gets no session that began elsewhere.
	partitioned bool
}

func (c *Console) cookieKind(r *http.Request) cookieKind {
	// A forged X-Forwarded-Proto changes only its sender's own cookies.
	secure := web.HTTPS(r) || strings.HasPrefix(c.flags.origin(), "https:")
	// A partitioned cookie must be Secure, which browsers accept over https and from loopback.
	return cookieKind{secure, len(c.flags.FrameOrigins) > 0 && (secure || loopback((&url.URL{Host: r.Host}).Hostname()))}
}

// name adds the __Host- prefix under https, so that sibling hosts cannot set the cookie. A partitioned cookie has a name
// of its own: one from before --frame-origins changed would otherwise be sent beside it, and could not be dropped.
func (k cookieKind) name(name string) string {
	if k.partitioned {
		name += "_partitioned"
	}
	if k.secure {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(v.cookies.name(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie uses SameSite=Lax unless frames need None, since links from mail and the identity provider's
// redirect must carry the cookie. With 0 seconds it lasts until the browser closes.
func (v *visit) setCookie(name, value string, seconds int) {
	cookie := &http.Cookie{
		Name: v.cookies.name(name), Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, Secure: v.cookies.secure, SameSite: http.SameSiteLaxMode,
	}
	if v.cookies.partitioned {
		cookie.SameSite, cookie.Secure, cookie.Partitioned = http.SameSiteNoneMode, true, true
	}
	http.SetCookie(v.w, cookie)
}

func (v *visit) dropCookie(name string) { v.setCookie(name, "", -1) }
