package console

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
)

const (
	// draftCookie holds a form that was sent after its session had ended, until its page is
	// opened again. A cookie outlasts any way of signing in, and keeps the form out of URLs.
	draftCookie  = "exhibit_draft"
	draftSeconds = 60 * 60
	// maxDraftBytes keeps draftCookie within what browsers store.
	maxDraftBytes = 4000
)

type draft struct {
	// Page is the address of the form's page, with its query.
	Page string
	Form url.Values
}

func (d draft) encode() string {
	text, _ := json.Marshal(d) // strings always encode
	return base64.RawURLEncoding.EncodeToString(text)
}

// keepDraft keeps the form whole or not at all, since a missing part could go unnoticed.
func (v *visit) keepDraft() {
	// What was confirmed is not kept: it is to be asked again. Neither is a sink's secret, nor its address, which may hold one.
	d := draft{Page: v.frame.FormPage, Form: with(v.form, "csrf", "", "agreed", "", "about", "", "previewed", "", "secret", "", "url", "")}
	if len(d.encode()) > maxDraftBytes {
		d.Form = nil
	}
	if len(d.encode()) <= maxDraftBytes { // a long query can make even the address too large
		v.setCookie(draftCookie, d.encode(), draftSeconds)
	}
}

// restoreDraft fills in the form, if the draft is this page's. It never sends it.
func (v *visit) restoreDraft() {
	var d draft
	text, err := base64.RawURLEncoding.DecodeString(v.cookie(draftCookie))
	if err != nil || json.Unmarshal(text, &d) != nil || d.Page != withQuery(v.r.URL.EscapedPath(), v.r.URL.Query()) {
		return
	}
	v.dropCookie(draftCookie)
	maps.Copy(v.form, d.Form)
	if v.frame.Notice = notices["unsent"]; len(d.Form) > 0 {
		v.frame.Notice = notices["restored"]
	}
}
