package audit

import "time"

// Limits bound what may be requested.
type Limits struct {
	MaxDays    int
	MaxRecords int64
	// PerHour and ActivePerAdmin count one requester's exports.
	PerHour        int
	ActivePerAdmin int
	Active         int
}

// Admit cuts x's range to end at now, and refuses an export that the limits or
// the tenant's settings rule out.
func (l Limits) Admit(x *ExportSpec, t Tenant, now Micros) error {
	if x.Part != nil && x.To > now {
		return Errorf(Invalid, "invalid_range", "a part cannot end in the future, since it would be cut short").WithHint("use the range that a preview has planned")
	}
	x.To = min(x.To, now)
	// A range of whole local days may be an hour longer for a clock change.
	const day, hour = microsPerDay, microsPerDay / 24
	switch {
	case x.Empty():
		return Errorf(Invalid, "invalid_range", "%s (%s) is in the future", Field("from"), x.From).
			WithHint("an export ends no later than the moment of its request; choose an earlier start")
	case int64((x.To-x.From-hour+day-1)/day) > int64(l.MaxDays):
		return Errorf(Invalid, "range_too_long", "%s and %s span %d days, and an export may span %d", Field("from"), Field("to"), int64((x.To-x.From+day-1)/day), l.MaxDays).
			WithHint("split the range, or have an operator raise the server's --max-export-days")
	case (x.IncludeDetails || x.Filter.ReadsDetails()) && !t.AllowDetails:
		return DetailsNotAllowed(x.Tenant)
	case x.IncludeAddresses && !t.KeepAddresses:
		return AddressesNotKept(x.Tenant, "include_addresses")
	case x.PreserveUntil != 0 && x.PreserveUntil <= now:
		return Errorf(Invalid, "invalid_request", "%s (%s) has passed", Field("preserve_until"), x.PreserveUntil).WithHint("choose a date in the future")
	}
	return nil
}

// Usage counts the exports that a requester's quotas go by.
type Usage struct {
	// LastHour counts the requester's exports of the past hour. UntilRoom is how long it is until
	// the oldest stops counting.
	LastHour  int
	UntilRoom time.Duration
	// Active counts everyone's queued and processing ones, and OwnActive the requester's.
	OwnActive, Active int
	// LinkedActive counts those of all who came to the tenant by a link, if the requester did. An application can make up any number of them.
	LinkedActive int
}

// CheckQuotas refuses one more export beyond a quota.
func (l Limits) CheckQuotas(u Usage) error {
	const soon = 10 * time.Second
	switch {
	case u.LastHour >= l.PerHour:
		return overQuota("exports-per-hour", "you have requested or retried %d exports in the last hour", u.LastHour, max(u.UntilRoom, time.Second))
	case u.OwnActive >= l.ActivePerAdmin:
		return overQuota("active-exports-per-admin", "you have %d exports queued or processing", u.OwnActive, soon)
	case u.LinkedActive >= 2*l.ActivePerAdmin:
		return overQuota("active-exports-per-admin", "those who came by a link have %d exports queued or processing", u.LinkedActive, soon)
	case u.Active >= l.Active:
		return overQuota("active-exports", "the server takes %d exports at a time", l.Active, soon)
	}
	return nil
}

func overQuota(quota, format string, count int, wait time.Duration) error {
	e := Errorf(Throttled, "quota_exceeded", "quota "+quota+" is used up: "+format, count).
		WithHint("try again in %s, or have an operator raise the server's --%s", wait.Round(time.Second), quota)
	e.RetryAfter = wait
	return e
}

// TooManyRecords refuses an export that has at least count records.
func TooManyRecords(count, limit int64) *Error {
	return Errorf(Invalid, CodeTooManyRecords, "the export has at least %d records, and the limit is %d", count, limit).
		WithHint("split the export into parts, add a filter, or have an operator raise the server's --max-export-records")
}
