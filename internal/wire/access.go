package wire

import "exhibit/internal/audit"

// TenantSettings changes a tenant. What is nil stays as it is.
type TenantSettings struct {
	RetentionDays  *int  `json:"retention_days,omitempty"`
	AllowDetails   *bool `json:"allow_details,omitempty"`
	KeepAddresses  *bool `json:"keep_addresses,omitempty"`
	RecordSearches *bool `json:"record_searches,omitempty"`
	Shards         *int  `json:"shards,omitempty"`
	RateLimit      *int  `json:"rate_limit,omitempty"`
}

// TokenRequest asks for a token.
type TokenRequest struct {
	Name string     `json:"name"`
	Role audit.Role `json:"role"`
	// Tenant is empty for an operator, and required for every other role.
	Tenant string `json:"tenant,omitempty"`
	// ExpiresAt is a time, or a date through which the token works.
	ExpiresAt string `json:"expires_at,omitempty"`
}

// NewToken is a token with its secret, which is shown this once.
type NewToken struct {
	audit.Token
	Secret string `json:"token"`
}

// LinkRequest asks for a link that signs a person in to a tenant's console.
type LinkRequest struct {
	Name string     `json:"name" doc:"Whom it signs in. The trail and packages show this name."`
	Role audit.Role `json:"role" enum:"reader,auditor"`
}

// Link signs in once, until it expires. It is shown this once.
type Link struct {
	URL       string       `json:"url"`
	ExpiresAt audit.Micros `json:"expires_at"`
}
