package audit

// Grant is a role in a tenant. An operator's has no tenant.
type Grant struct {
	Role   Role   `json:"role"`
	Tenant string `json:"tenant,omitempty"`
}

// Session is someone who is signed in to the console.
type Session struct {
	// TokenID names the token that the session ends with: its own, or the one that asked for its link.
	// It is empty if a single sign-on took that token's place.
	TokenID  string
	CallerID string
	Name     string
	// Grants has at least one entry.
	Grants []Grant
}

// Caller returns the session with the strongest role that it has in a tenant,
// or with its first grant if it has none there.
func (s Session) Caller(tenant string) Caller {
	best, found := s.Grants[0], false
	for _, g := range s.Grants {
		if (g.Role == Operator || g.Tenant == tenant) && (!found || g.Role.Includes(best.Role)) {
			best, found = g, true
		}
	}
	return Caller{ID: s.CallerID, Name: s.Name, Role: best.Role, Tenant: best.Tenant}
}

// Link is a session that has not begun. Whoever has its code can begin it, once.
type Link struct {
	Session
	// AskedBy and AskedByID say who had the link made for someone else. They are empty in a token's own link.
	AskedBy, AskedByID string
}

// Named reports whether the link signs in a person whom someone else has named.
func (l Link) Named() bool { return l.AskedByID != "" }
