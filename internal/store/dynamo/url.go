package dynamo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"exhibit/internal/audit"
)

// Scheme starts the URL of a table.
const Scheme = "dynamodb://"

// Location is what a dynamodb:// URL says.
type Location struct {
	Table    string
	Region   string
	Endpoint string
	// FIPS is nil if the choice is left to AWS_USE_FIPS_ENDPOINT.
	FIPS *bool

	// Read and Write are zero for an on-demand table.
	Read, Write Capacity
	// TargetUtilization is the percentage that auto scaling aims at.
	TargetUtilization   int32
	PointInTimeRecovery bool
	// TTL gives items an expiry, so that DynamoDB deletes them if retention does not.
	TTL bool
}

// Capacity is provisioned for the table and for its index alike.
type Capacity struct {
	Units int32
	// Max turns on auto scaling, from Units up to it.
	Max int32
}

var tableName = regexp.MustCompile(`^[A-Za-z0-9_.-]{3,255}$`)

// ParseURL reads a table's URL. fips, if not nil, applies unless the URL has
// use_fips_endpoint.
func ParseURL(raw string, fips *bool) (Location, error) {
	l := Location{FIPS: fips, TargetUtilization: 70}
	if err := l.parse(raw); err != nil {
		return l, audit.Errorf(audit.Invalid, "invalid_url", "the DynamoDB URL is not valid: %v", err).
			WithHint("write dynamodb://table?region=eu-west-1; docs/dynamodb.md lists the settings")
	}
	return l, nil
}

func (l *Location) parse(raw string) error {
	u, err := url.Parse(raw)
	switch {
	case err != nil || !strings.HasPrefix(raw, Scheme): // err would repeat any secret in it
		return errors.New("it is not of the form dynamodb://table")
	case u.User != nil:
		return errors.New("credentials belong in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in a role")
	case !tableName.MatchString(u.Host) || strings.Trim(u.Path, "/") != "":
		return errors.New("a table's name is 3 to 255 of A-Z a-z 0-9 _ . -")
	}
	l.Table = u.Host
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return errors.New("the settings after ? are malformed")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := l.set(name, query.Get(name)); err != nil {
			return fmt.Errorf("%.40q %w", name, err)
		}
	}
	switch {
	case (l.Read.Units == 0) != (l.Write.Units == 0):
		return errors.New("a provisioned table needs both read_capacity and write_capacity")
	case l.Read.Units == 0 && cmp.Or(l.Read.Max, l.Write.Max) != 0:
		return errors.New("auto scaling needs read_capacity and write_capacity; an on-demand table scales by itself")
	case l.Read.Max != 0 && l.Read.Max < l.Read.Units, l.Write.Max != 0 && l.Write.Max < l.Write.Units:
		return errors.New("a maximum capacity is below the capacity that it starts from")
	case l.TargetUtilization < 20 || l.TargetUtilization > 90:
		return errors.New("target_utilization must be from 20 to 90")
	}
	return nil
}

func (l *Location) set(name, value string) error {
	flag := func(to *bool) (err error) {
		if *to, err = strconv.ParseBool(value); err != nil {
			return errors.New("is neither true nor false")
		}
		return nil
	}
	number := func(to *int32) error {
		n, err := strconv.ParseInt(value, 10, 32)
		if *to = int32(n); err != nil || n < 1 {
			return errors.New("is not a whole number above 0")
		}
		return nil
	}
	switch name {
	case "region":
		l.Region = value
	case "endpoint":
		e, err := url.Parse(value)
		if err != nil || e.Scheme != "http" && e.Scheme != "https" || e.Host == "" || e.User != nil {
			return errors.New("is neither http://host:port nor https://host:port")
		}
		l.Endpoint = value
	case "use_fips_endpoint":
		l.FIPS = new(bool)
		return flag(l.FIPS)
	case "point_in_time_recovery":
		return flag(&l.PointInTimeRecovery)
	case "ttl":
		return flag(&l.TTL)
	case "read_capacity":
		return number(&l.Read.Units)
	case "write_capacity":
		return number(&l.Write.Units)
	case "read_max_capacity":
		return number(&l.Read.Max)
	case "write_max_capacity":
		return number(&l.Write.Max)
	case "target_utilization":
		return number(&l.TargetUtilization)
	default:
		return errors.New("is not a known setting")
	}
	return nil
}
