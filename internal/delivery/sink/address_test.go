package sink

import (
	"net/netip"
	"strings"
	"testing"

	"exhibit/internal/audit"
)

// The rule is tested as a function. Nothing here dials.
func TestOnlyPublicAddressesAreAllowedUnlessAnOperatorSaysSo(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
		false: "127.0.0.1 127.8.9.10 0.0.0.0 0.1.2.3 10.0.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 " +
			"198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 " +
			"::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1",
	} {
		for text := range strings.FieldsSeq(addresses) {
			address := netip.MustParseAddr(text)
			dialErr := Networks{}.control("tcp", netip.AddrPortFrom(address, 443).String(), nil)
			if got := (Networks{}).Allow(address); got != want || (dialErr == nil) != want {
				t.Errorf("%s: allowed is %t, and the dialer says %v; want %t", text, got, dialErr, want)
			}
		}
	}
	allowed := prefixes("10.1.0.0/16", "fe80::/64")
	for text, want := range map[string]bool{"10.1.2.3": true, "::ffff:10.1.2.3": true, "fe80::1%eth0": true, "10.2.0.1": false, "127.0.0.1": false} {
		if got := allowed.Allow(netip.MustParseAddr(text)); got != want {
			t.Errorf("%s: allowed is %t within %v", text, got, allowed)
		}
	}
}

func TestBadReceiverIsRefusedByItsCauseWithoutItsSecret(t *testing.T) {
	const url, hidden = "https://siem.example.com/", "hunter2"
	for cause, r := range map[string]Receiver{
		"kind is":               {"syslog", url, hidden, false},
		"https:// or http://":   {audit.SinkOTLP, "siem.example.com:4318", hidden, false},
		"a user or a password":  {audit.SinkOTLP, "https://ingest:" + hidden + "@siem.example.com", "", false},
		"from 1 to 65535":       {audit.SinkOTLP, "https://siem.example.com:99999", hidden, false},
		"may have 2048":         {audit.SinkOTLP, url + strings.Repeat("a", 2048), hidden, false},
		"a line break":          {audit.SinkSplunk, url, hidden + "\r\nHost: other", false},
		"required for Splunk":   {audit.SinkSplunk, url, "", false},
		"whsec_ and the base64": {audit.SinkWebhook, url, hidden, false},
		"loopback, private":     {audit.SinkOTLP, "http://[::ffff:10.0.0.1]:4318", hidden, false},
	} {
		if err := r.Check(nil); audit.CodeOf(err) == "" || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), hidden) {
			t.Errorf("got %v, want a refusal that says %q", err, cause)
		}
	}
	r := Receiver{audit.SinkWebhook, url + "hook?code=" + hidden + "#part", NewSecret(), false}
	if err := r.Check(nil); err != nil || r.Shown() != url+"hook?…" {
		t.Errorf("got %v, shown as %s", err, r.Shown())
	}
}
