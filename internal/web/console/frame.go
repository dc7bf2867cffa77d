package console

import (
	"net/url"
	"strings"

	"exhibit/internal/audit"
)

// notices are what a page says after a redirect. The URL names one by its
// key, so no link can put other words on a page.
var notices = map[string]string{
	"signed-out":       "You are signed out.",
	"ended":            "Your session has ended. Sign in again to carry on.",
	"unsent":           "Your session had ended, so nothing was done. Please try again.",
	"restored":         "Your session had ended, so nothing was done. The form has what you entered: check it, and send it again.",
	"trimmed":          "Nothing matched with the spaces around a filter's value, so this search is without them.",
	"retention":        "Retention is changed.",
	"held":             "The hold is in place.",
	"held-rest":        "The hold is in place, but some days of its range had been purged already. The list names them, and it covers the others.",
	"released":         "The hold is released.",
	"replayed":         "The record is stored, and the reject is deleted.",
	"dropped":          "The reject is deleted.",
	"requeued":         "The outbox event is requeued. It is delivered shortly.",
	"sink":             "The sink is saved.",
	"sink-deleted":     "The sink is deleted.",
	"schedule":         "The schedule is saved.",
	"schedule-deleted": "The schedule is deleted.",
	"tenant":           "The tenant is saved.",
	"tenant-deleted":   "The tenant is deleted. Maintenance now purges its events.",
	"revoked":          "The token is revoked, and its sessions have ended.",
}

// frame is the data of the layout around every page. Each page's data embeds it.
type frame struct {
	Title string
	// section names the entry of the navigation that the page is under.
	section string
	// By has no role if nobody is signed in.
	By audit.Caller
	// Tenant is the page's tenant, and Home the one that the navigation leads into.
	// They differ for an operator on the trail, which has an entry of its own.
	Tenant, Home string
	Tenants      []string
	CSRF         string
	// Form holds what was entered, so that a refusal loses none of it.
	Form url.Values
	// FormPage is set in the answer to a form. It is the address of the page that the form stands on.
	FormPage  string
	Notice    string
	Problem   *audit.Error
	RequestID string
	status    int
}

// Base is where the tenant's pages are.
func (f *frame) Base() string { return "/t/" + f.Tenant }

// Auditor reports whether the caller may export, and read what the tenant allows of details and addresses.
func (f *frame) Auditor() bool { return f.By.Role.Includes(audit.Auditor) }

// Admin reports whether the caller handles everyone's exports, and the tenant's holds and links.
func (f *frame) Admin() bool { return f.By.Role.Includes(audit.Admin) }

// Operator reports whether the caller runs the installation.
func (f *frame) Operator() bool { return f.By.Role == audit.Operator }

// Trail reports whether the tenant is Exhibit's own log.
func (f *frame) Trail() bool { return f.Tenant == audit.TrailTenant }

func (f *frame) setFrame(with frame) { *f = with }

// view is a page's data.
type view interface{ setFrame(frame) }

// entry is a link of the navigation. Heading, if set, starts a group.
type entry struct {
	link
	Icon, Heading string
}

// Navigation lists what the caller's role may open.
func (f *frame) Navigation() (entries []entry) {
	add := func(heading, label, section, url string) {
		entries = append(entries, entry{link: link{Label: label, URL: url, Current: section == f.section}, Icon: section, Heading: heading})
	}
	home := "/t/" + f.Home
	add("", "Events", "events", home+"/events")
	add("", "Feed", "feed", home+"/feed")
	if f.Auditor() {
		add("", "Exports", "exports", home+"/exports")
	}
	if f.Admin() {
		add("", "Schedules", "schedules", home+"/schedules")
		add("", "Sinks", "sinks", home+"/sinks")
		add("", "Retention", "retention", home+"/retention")
		add("", "Erasures", "erasures", home+"/erasures")
		add("", "Rejects", "rejects", home+"/rejects")
		add("", "Sign-in links", "links", home+"/links")
	}
	add("", "Public keys", "keys", "/keys")
	if f.Operator() {
		add("Operations", "Status", "status", "/operations")
		add("", "Outbox", "outbox", outboxPath)
		add("", "Tenants", "tenants", tenantsPath)
		add("", "Tokens", "tokens", tokensPath)
		add("", "Trail", "trail", "/t/"+audit.TrailTenant+"/events")
	}
	return entries
}

func sectionOf(v *visit) string {
	rest := strings.TrimPrefix(strings.TrimPrefix(v.r.URL.Path, "/t/"+v.tenant), "/operations")
	switch section, _, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/"); {
	case v.frame.Tenant != v.frame.Home:
		return "trail"
	case section == "":
		return "status"
	case section == "holds":
		return "retention"
	default:
		return section
	}
}

// Menu returns the tenants that the navigation lists. An operator has a page with them all, and may have thousands.
func (f *frame) Menu() []string {
	const most = 100
	if f.By.Role == audit.Operator && len(f.Tenants) > most {
		return f.Tenants[:most]
	}
	return f.Tenants
}
