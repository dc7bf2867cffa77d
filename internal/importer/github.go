package importer

import (
	"strings"

	"exhibit/internal/audit"
)

var gitHubFormat = &format{
	name: "github",
	recognises: func(v *value) bool {
		return v.has("action") && (v.has("_document_id") ||
			(v.has("actor") && (v.has("org") || v.has("business")) && (v.has("@timestamp") || v.has("created_at"))))
	},
	fill: mapGitHub,
}

func mapGitHub(d *draft) {
	d.move(fieldTime, "@timestamp", "created_at")
	d.move(fieldID, "_document_id")
	d.move(fieldActor, "actor")
	d.move(fieldAction, "action")
	d.move(fieldRequestID, "request_id")
	d.move(fieldReason, "reason")
	d.hide(fieldSourceIP, "actor_ip")
	d.hide(fieldUserAgent, "user_agent")

	action := d.text[fieldAction]
	if strings.Contains(action, "failed") {
		d.set(fieldStatus, audit.StatusFailure, "action")
	}
	if strings.HasSuffix(action, "_member") {
		d.target("user", "user")
	}
	d.target("repo", "repo")
	d.target("repo", "repository")
	d.target("team", "team")
	d.target("user", "user")
	d.target("org", "org")
	d.target("business", "business")
}
