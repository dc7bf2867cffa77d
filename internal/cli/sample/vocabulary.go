package sample

// actions lists what people do, the most common first.
var actions = []struct {
	name, target, details string
	ticketed              bool // the actor has to give a reason
}{
	{"document.view", "document", `"via":"web"`, false},
	{"user.login", "user", `"method":"sso","mfa":true`, false},
	{"document.update", "document", `"changed":["title","body"]`, false},
	{"invoice.view", "invoice", `"via":"api"`, false},
	{"document.download", "document", `"format":"pdf"`, false},
	{"user.logout", "user", `"idle":false`, false},
	{"document.create", "document", `"template":"blank"`, false},
	{"report.run", "report", `"period":"last_month"`, false},
	{"document.share", "document", `"audience":"team","can_edit":false`, false},
	{"invoice.approve", "invoice", `"currency":"EUR"`, false},
	{"customer.view", "customer", `"fields":["address","orders"]`, true},
	{"document.delete", "document", `"recoverable_days":30`, false},
	{"project.update", "project", `"visibility":{"from":"team","to":"private"}`, false},
	{"invoice.refund", "invoice", `"partial":true`, true},
	{"role.grant", "user", `"role":"billing"`, true},
	{"role.revoke", "user", `"role":"admin"`, true},
	{"database.connect", "database", `"read_only":true`, true},
	{"user.disable", "user", `"sessions_ended":2`, true},
}

var failures = []struct{ code, preview string }{
	{"forbidden", "the actor's role does not allow this action"},
	{"not_found", "the target does not exist, or was deleted"},
	{"mfa_required", "this action needs a second factor"},
	{"conflict", `the target was changed by someone else; reload and try again`},
	{"timeout", `upstream "billing" did not answer within 5s`},
}

var (
	teams   = []string{"support", "finance", "engineer", "sales", "analyst", "legal", "operator", "designer"}
	regions = []string{"eu-central", "us-east", "ap-south"}
	reasons = []string{
		"customer asked by phone", "quarterly access review", "on-call, investigating an alert",
		"left the team", "duplicate charge, approved by finance",
	}
	userAgents = []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Safari/605.1.15",
		"Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0",
		"example-mobile/5.12 (Android 15)",
		"python-requests/2.32.3",
		"Go-http-client/2.0",
		"curl/8.5.0",
	}
)
