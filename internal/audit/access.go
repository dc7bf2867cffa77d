package audit

import (
	"crypto/rand"
	"crypto/sha256"
)

// Role is an access role: it says what a caller may do.
type Role string

// A writer sends events and a reader searches. An auditor searches and makes exports, and sees
// only its own. An admin does all that, and handles everyone's exports, holds and links.
// Those four act on one tenant; an operator does everything for all.
const (
	Writer   Role = "writer"
	Reader   Role = "reader"
	Auditor  Role = "auditor"
	Admin    Role = "admin"
	Operator Role = "operator"
)

// Valid reports whether r is one of the five roles.
func (r Role) Valid() bool {
	return r == Writer || r == Reader || r == Auditor || r == Admin || r == Operator
}

// Includes reports whether r may do what needs the other role.
func (r Role) Includes(other Role) bool {
	return r == other || r == Operator || r == Admin && other != Operator || r == Auditor && other == Reader
}

// Caller is who asks for something, and from where.
type Caller struct {
	// ID is a token's id, "oidc:" and the subject of a single sign-on, or "link:" and a hash of the name in a link.
	ID   string
	Name string
	Role Role
	// Tenant is empty for an operator.
	Tenant string

	RequestID string
	SourceIP  string
	UserAgent string
}

// SystemPrefix starts the name under which a server role acts.
const SystemPrefix = "exhibit:"

// System returns the caller under which a server role, such as the sealer, acts.
func System(role string) Caller { return Caller{Name: SystemPrefix + role, Role: Operator} }

// TokenPrefix starts every token's secret, so that masking and scanners know one.
const TokenPrefix = "exh_"

// NewTokenSecret returns the secret of a new token.
func NewTokenSecret() string { return TokenPrefix + rand.Text() + rand.Text() }

// HashToken returns what is stored of a token's secret.
func HashToken(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Token describes an API token. Its secret is not kept.
type Token struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Role      Role   `json:"role"`
	Tenant    string `json:"tenant,omitempty"`
	CreatedAt Micros `json:"created_at"`
	ExpiresAt Micros `json:"expires_at,omitempty"`
	RevokedAt Micros `json:"revoked_at,omitempty"`
}

// LinkPrefix starts the id of everyone who has come by a link.
const LinkPrefix = "link:"

// SchedulePrefix starts the name under which a schedule acts.
const SchedulePrefix = "schedule by "
