package sink

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"
)

// Networks are the ranges that an operator lets sinks reach although they are not public.
type Networks []netip.Prefix

// notPublic has the ranges that netip takes for global, but that lead into a private network or to a cloud's own services.
var notPublic = prefixes(
	"0.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	"::/96", "::ffff:0:0:0/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
)

// nat64 has addresses that stand for the IPv4 address in their last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func prefixes(texts ...string) (n Networks) {
	for _, text := range texts {
		n = append(n, netip.MustParsePrefix(text))
	}
	return n
}

func (n Networks) contains(a netip.Addr) bool {
	return slices.ContainsFunc(n, func(p netip.Prefix) bool { return p.Contains(a) })
}

// Allow reports whether a sink may connect to an address.
func (n Networks) Allow(a netip.Addr) bool {
	switch a = a.Unmap().WithZone(""); {
	case n.contains(a):
		return true
	case nat64.Contains(a):
		return n.Allow(netip.AddrFrom4([4]byte(a.AsSlice()[12:])))
	}
	return a.IsGlobalUnicast() && !a.IsPrivate() && !notPublic.contains(a)
}

// errNotAllowed leaves out the address, which would tell a tenant how the server's own names resolve.
var errNotAllowed = fmt.Errorf("the receiver's address is loopback, private or link-local; %s", allowHint)

const allowHint = "an operator can allow it with the server's --sink-networks"

// control is a dialer's Control. It sees each address after its name is resolved and before a packet is sent.
func (n Networks) control(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !n.Allow(target.Addr()) {
		return errNotAllowed
	}
	return nil
}
