package formats

import "exhibit/internal/audit"

var oktaFormat = &format{
	name:       "okta",
	recognises: func(v *Value) bool { return v.has("published", "eventType") },
	fill:       mapOkta,
}

func mapOkta(d *draft) {
	d.utc = true
	d.move(fieldTime, "published")
	d.move(fieldID, "uuid")
	d.move(fieldAction, "eventType")
	d.copy(fieldActor, oktaName(d, "actor"))
	d.copy(fieldTargetID, oktaName(d, "target"))
	d.copy(fieldTargetType, "target.type")
	d.copy(fieldSessionID, "authenticationContext.externalSessionId")
	d.copy(fieldRequestID, "transaction.id")
	d.hide(fieldSourceIP, "client.ipAddress", "request.ipChain.ip")
	d.hide(fieldUserAgent, "client.userAgent.rawUserAgent")
	hops := d.record.find("request.ipChain").children()
	for i := range hops {
		d.private.take(fieldSourceIP, hops[i].find("ip"))
	}
	d.outcome("outcome.result")
	if d.text[fieldStatus] == audit.StatusFailure {
		d.copy(fieldErrorCode, "outcome.reason")
	}
}

// oktaName returns the path of the name that people know an actor or a target by.
func oktaName(d *draft, of string) string {
	if name := d.record.find(of + ".alternateId").scalar(); name != "" && name != "unknown" {
		return of + ".alternateId"
	}
	return of + ".id"
}
