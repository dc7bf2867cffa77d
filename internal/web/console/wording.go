package console

import (
	"cmp"
	"net/url"
	"strings"

	"exhibit/internal/audit"
)

// labels are what the forms call the API's fields.
var labels = func() map[audit.Field]string {
	all := map[audit.Field]string{
		"from": "From", "to": "To", "tz": "Time zone", "reason": "Reason", "recipients": "Encrypt to",
		"include_details": "Include details", "include_addresses": "Include addresses", "preserve_until": "Preserve until", "name": "Name", "tenant": "Tenant",
		"expires_at": "Last day", "retention_days": "Days to keep", "rate_limit": "Events a second", "shards": "DynamoDB index shards",
		"ip_fingerprint": "Address fingerprint", "columns": "Columns",
		"url": "Address", "secret": "Secret", "kind": "Kind", "topic": "Send", "start": "Start with",
		"every": "Every", "delay_minutes": "Minutes to wait", "deliver_to": "Deliver to",
	}
	for _, f := range audit.FilterFields() {
		all[audit.Field(f.Name)] = f.Label
	}
	return all
}()

// holdLabels are where the form of a hold differs.
var holdLabels = map[audit.Field]string{"from": "First day", "to": "Last day"}

// wording puts a refusal into the terms of the form that was refused.
type wording struct {
	form url.Values
	hold bool
}

func (w wording) Field(f audit.Field) string {
	label := cmp.Or(labels[f], string(f))
	if w.hold {
		label = cmp.Or(holdLabels[f], label)
	}
	return "“" + label + "”"
}

// Time repeats what was typed, which is in the form's zone.
func (w wording) Time(f audit.Field, m audit.Micros) string {
	return cmp.Or(strings.TrimSpace(w.form.Get(string(f))), utc(m))
}

// wordFix describes a fix in terms of the console's forms and pages.
func wordFix(f audit.Fix) string {
	switch {
	case f.Tenant != "":
		return "an operator can change that on the Tenants page"
	case f.Field == "format" && f.Value == audit.FormatXLSX:
		return "choose “Workbook”"
	case f.Field == "include_details":
		return "choose “Include details”"
	case f.Field == "from":
		return "start the range on " + f.Value
	case f.Field == "to":
		return "end the range on " + f.Value
	}
	return "set " + wording{}.Field(audit.Field(f.Field)) + " to " + f.Value
}
