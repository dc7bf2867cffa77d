package web

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// clientAddress returns the nearest address that is not a trusted proxy. Each
// proxy appends its peer to X-Forwarded-For, so anything to the left of that
// address came from the client and may be forged.
func clientAddress(r *http.Request, trusted []netip.Prefix) string {
	addr, ok := parseAddress(r.RemoteAddr)
	if !ok {
		return ""
	}
	if len(trusted) == 0 {
		return addr.String()
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		if !slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Contains(addr) }) {
			break
		}
		before, ok := parseAddress(strings.TrimSpace(hop))
		if !ok {
			break
		}
		addr = before
	}
	return addr.String()
}

func parseAddress(s string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(s); err == nil {
		return withPort.Addr().Unmap().WithZone(""), true
	}
	addr, err := netip.ParseAddr(s)
	return addr.Unmap().WithZone(""), err == nil
}
