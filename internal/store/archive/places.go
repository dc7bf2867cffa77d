package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"exhibit/internal/audit"
)

// Place is a folder, or a prefix in someone's bucket, to which the server delivers packages.
type Place struct {
	// bucket is empty for a folder. path has no slash at either end.
	bucket, path string
	// settings are those of an archive's URL.
	settings string
}

// tenantMark stands for the tenant in the path of an allowed place.
const tenantMark = "{tenant}"

// UnmarshalText reads s3://bucket/prefix with an archive's settings, file:///folder or /folder. No error repeats the text.
func (p *Place) UnmarshalText(text []byte) error {
	u, err := url.Parse(string(text))
	if filepath.IsAbs(string(text)) {
		u, err = &url.URL{Scheme: "file", Path: string(text)}, nil
	}
	switch {
	case err == nil && u.Scheme == "s3":
		if _, _, err := parseDestination(string(text), true); err != nil {
			return err
		}
	case err != nil || u.Scheme != "file" || u.Host != "" || !filepath.IsAbs(u.Path) || u.RawQuery+u.Fragment != "":
		return errors.New("write s3://bucket/prefix, or the absolute path of a folder")
	}
	*p = Place{bucket: u.Host, path: strings.Trim(u.Path, "/"), settings: u.RawQuery}
	if p.path != "" && (checkKey(p.path) != nil || len(p.path) > 512 || strings.ContainsFunc(p.path, func(c rune) bool { return c < ' ' })) {
		return errors.New("the path must be a plain one of up to 512 bytes, with no . or .. between its slashes")
	}
	return nil
}

// String returns the place as UnmarshalText reads it, without its settings.
func (p Place) String() string {
	if p.bucket == "" {
		return "/" + p.path
	}
	return strings.TrimSuffix("s3://"+p.bucket+"/"+strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(p.path), "/")
}

// Places are those that an operator has allowed, each with all that is below it.
type Places []Place

func (p Place) of(tenant string) Place {
	p.path = strings.ReplaceAll(p.path, tenantMark, audit.TenantFolder(tenant))
	return p
}

// Own returns the places that are a tenant's alone. The name of a shared one might tell it of other tenants.
func (allowed Places) Own(tenant string) (own Places) {
	for _, p := range allowed {
		if strings.Contains(p.path, tenantMark) {
			own = append(own, p.of(tenant))
		}
	}
	return own
}

// Find returns the place that a tenant has named, with the operator's settings, or refuses it.
func (allowed Places) Find(tenant, given string) (p Place, err error) {
	const field = audit.Field("deliver_to")
	if err := p.UnmarshalText([]byte(given)); err != nil {
		return p, audit.Errorf(audit.Invalid, "invalid_request", "%s is not valid: %s", field, err)
	}
	p = p.of(tenant)
	for _, a := range allowed {
		if a = a.of(tenant); a.bucket == p.bucket && (a.path == "" || strings.HasPrefix(p.path+"/", a.path+"/")) && (p.settings == "" || p.settings == a.settings) {
			p.settings = a.settings
			return p, nil
		}
	}
	hint := "an operator allows one, with its settings, in the server's --deliver-to"
	if own := allowed.Own(tenant); len(own) > 0 {
		hint = fmt.Sprintf("use %s; %s", own[0], hint)
	}
	return p, audit.Errorf(audit.Invalid, "destination_not_allowed", "%s is not within a bucket or a folder that this tenant may deliver to", field).WithHint("%s", hint)
}

// Deliver stores what open gives, and its size, under a name. The file appears whole or not at all.
// open is called only once the place has been reached.
func (p Place) Deliver(ctx context.Context, name string, open func() (io.Reader, int64, error)) error {
	var to audit.Archive
	var err error
	if p.bucket == "" {
		to, err = openFolder(&url.URL{Path: "/" + p.path})
	} else {
		var d *Destination
		if d, err = OpenDestination(ctx, p.String()+"?"+p.settings, true); err == nil {
			to = d.bucket
		}
	}
	if err != nil {
		return fmt.Errorf("reach %s: %w", p, err)
	}
	if f, ok := to.(*folder); ok {
		// A process that died may have left half a file. What is left in a bucket cannot be seen there, and is for its lifecycle rule.
		for u, err := range f.Uploads(ctx, name) {
			if err == nil {
				err = f.Abort(ctx, u)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("tidy %s: %w", p, err)
			}
		}
	}
	content, size, err := open()
	if err != nil {
		return err
	}
	if _, err = to.Put(ctx, name, content, size); err != nil {
		return fmt.Errorf("write to %s: %w", p, err)
	}
	return nil
}
