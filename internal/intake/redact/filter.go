package redact

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"exhibit/internal/audit"
)

// Filter returns a caller's filter with its values as they would be stored. A field with several
// values goes into its Query.
func (k *Keyring) Filter(tenant string, given audit.FilterInput) (f audit.Filter, err error) {
	refuse := func(format string, args ...any) error {
		return audit.Errorf(audit.Invalid, "invalid_filter", format, args...).
			WithHint("filters match a field's whole value exactly")
	}
	if slices.ContainsFunc(given.Status, func(s string) bool { return !audit.ValidStatus(s) }) {
		return audit.Filter{}, refuse("the filter status must be success, failure or unknown")
	}
	single := f.Fields()
	for i, field := range given.ByField.Fields() {
		var stored []string
		for _, value := range *field.Value {
			// Masking can make a value longer: it turns a control character into a three-byte symbol.
			if len(value) > 3*audit.MaxFieldBytes {
				return audit.Filter{}, refuse("the filter %s is longer than any stored value", audit.Field(field.Name))
			}
			stored = append(stored, Text(value))
		}
		if len(stored) == 1 {
			*single[i].Value = stored[0]
		} else if len(stored) > 1 {
			f.Query = audit.And(f.Query, audit.Is(field.Name, stored...))
		}
	}
	var fingerprints []string
	for _, address := range given.SourceIP {
		if canonicalAddress(address) == "" {
			return audit.Filter{}, refuse("the filter %s is blank", audit.Field("source_ip"))
		}
		fingerprints = append(fingerprints, k.Addresses(tenant, address)...)
	}
	if len(given.SourceIP) > 1 {
		f.Query = audit.And(f.Query, audit.Is(audit.ColumnIP, fingerprints...))
	} else {
		f.IPFingerprints = fingerprints
	}
	return f, nil
}

// FindKept returns the fingerprints of the kept values of a term's field for which match is true.
type FindKept func(term *audit.Expr, match func(value string) bool) ([]string, error)

// Query returns a caller's query with its values as they would be stored: masked, and with
// fingerprints for addresses and user agents. find is asked for a network or a pattern of those.
// If details is true, a word is also looked for in details.
func (k *Keyring) Query(tenant string, given *audit.Expr, details bool, find FindKept) (*audit.Expr, error) {
	return given.Rewrite(func(term *audit.Expr) (*audit.Expr, error) {
		if term.Fingerprinted() {
			return k.fingerprintTerm(tenant, term, find)
		}
		if term.Field == "status" && slices.ContainsFunc(term.Exact(), func(s string) bool { return !audit.ValidStatus(s) }) {
			return nil, audit.InvalidQuery(term.Position, "a status is success, failure or unknown")
		}
		values := make([]audit.Value, len(term.Values))
		for i, v := range term.Values {
			for _, piece := range v {
				values[i] = append(values[i], maskPiece(term.Field, piece))
			}
		}
		masked := audit.Term(maskField(term.Field), values...)
		if details {
			return masked.WithWordsInDetails(), nil
		}
		return masked, nil
	})
}

// maskField masks a path in details, as intake does its names.
func maskField(field string) string {
	if path, ok := strings.CutPrefix(field, audit.FieldDetails+"."); ok {
		return audit.FieldDetails + "." + Text(path)
	}
	return field
}

// maskPiece masks a value as intake would in that field.
func maskPiece(field, text string) string {
	if !audit.IsDetails(field) {
		return Text(text)
	}
	// Only the last name counts. A dot may be part of a name, as in authorization.k8s.io/decision, so the
	// path does not say which objects the value lies in.
	in := new(scope).member(field[strings.LastIndexByte(field, '.')+1:])
	masked := detailText(text, &in, 0)
	isCount := in.kind == tokens && strings.Trim(text, ".0123456789") == ""
	if in.kind == public || in.keepsString(masked) || isCount || text == "true" || text == "false" || text == "null" {
		return masked
	}
	return Mask
}

// noFingerprint is in no event. It stands for a network in which no kept address lies.
const noFingerprint = "none"

var isFingerprint = regexp.MustCompile(`^k\d+:[0-9a-f]{24}$`).MatchString

func (k *Keyring) fingerprintTerm(tenant string, term *audit.Expr, find FindKept) (*audit.Expr, error) {
	column, underEveryKey := audit.ColumnUserAgent, k.userAgents
	if term.Field == audit.FieldIP {
		column, underEveryKey = audit.ColumnIP, k.Addresses
	}
	var fingerprints []string
	var networks []netip.Prefix
	for _, value := range term.Exact() {
		switch network, err := netip.ParsePrefix(value); {
		case value == "" || isFingerprint(value):
			fingerprints = append(fingerprints, value)
		case term.Field != audit.FieldIP || !strings.Contains(value, "/"):
			fingerprints = append(fingerprints, underEveryKey(tenant, value)...)
		case err != nil:
			return nil, audit.InvalidQuery(term.Position, "this is not a network").WithHint("write one as 203.0.113.0/24 or 2001:db8::/32")
		default:
			networks = append(networks, network)
		}
	}
	if len(networks)+len(term.Patterns()) > 0 {
		found, err := find(term, func(value string) bool {
			address, _ := netip.ParseAddr(value) // no network contains what is not an address
			return term.MatchesText(value) || slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(address) })
		})
		if err != nil {
			return nil, err
		}
		fingerprints = append(fingerprints, found...)
	}
	if slices.Sort(fingerprints); len(fingerprints) == 0 {
		return audit.Is(column, noFingerprint), nil
	}
	return audit.Is(column, slices.Compact(fingerprints)...), nil
}
