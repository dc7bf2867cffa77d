package compat

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/test"
)

type operation struct {
	ID         string `json:"operationId"`
	Role       string `json:"x-role"`
	Parameters []struct {
		Name, In string
		Required bool
		Schema   schema
	}
	RequestBody struct {
		Required bool
		Content  content
	}
	Responses map[string]struct {
		Content content
		Headers map[string]struct{ Schema schema }
	}
}

// content is a body's schema for each media type.
type content map[string]struct{ Schema schema }

type schema struct {
	Ref        string `json:"$ref"`
	Type       typeNames
	Format     string
	Required   []string
	Properties map[string]schema
	Items      *schema
	OneOf      []schema
}

// typeNames is one name or a list of names in JSON.
type typeNames []string

func (n *typeNames) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(n))
}

// apiFacts resolves every reference, so the names of schemas may change.
type apiFacts struct {
	facts
	schemas map[string]schema
}

func describeAPI(t *testing.T, document string) facts {
	var doc struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas map[string]schema }
	}
	test.Must(t, json.Unmarshal([]byte(document), &doc))
	a := apiFacts{facts{}, doc.Components.Schemas}
	for route, methods := range doc.Paths {
		for method, op := range methods {
			a.add(op.ID, strings.ToUpper(method)+" "+route, "role "+op.Role)
			// A route may be opened to a lower role, and never closed to one.
			for _, role := range []audit.Role{audit.Writer, audit.Reader, audit.Auditor, audit.Admin, audit.Operator} {
				if needed := audit.Role(op.Role); needed.Valid() && role != needed && role.Includes(needed) {
					a.add(op.ID, "role "+string(role))
				}
			}
			a.addOperation(op)
		}
	}
	return a.facts
}

func (a apiFacts) addOperation(op operation) {
	for _, p := range op.Parameters {
		a.addSchema(op.ID+" "+p.In+" "+p.Name, p.Schema, true, nil)
		if p.Required {
			a.add(op.ID, requires+p.In+" "+p.Name)
		}
	}
	for media, body := range op.RequestBody.Content {
		a.add(op.ID, "takes "+media)
		a.addSchema(op.ID+" body", body.Schema, true, nil)
	}
	if op.RequestBody.Required || slices.ContainsFunc(a.facts[op.ID+" body"], isRestriction) {
		a.add(op.ID, requires+"a body")
	}
	for status, response := range op.Responses {
		subject := op.ID + " " + status
		if status == "default" {
			subject = "error" // the same for every route
		}
		a.add(op.ID, "answers "+status)
		for media, body := range response.Content {
			a.add(subject, media)
			a.addSchema(subject, body.Schema, false, nil)
		}
		for name, header := range response.Headers {
			a.addSchema(subject+" header "+name, header.Schema, false, nil)
		}
	}
}

// addSchema describes a value and its parts. within holds the references that
// led here, so that a schema which contains itself is described once.
func (a apiFacts) addSchema(subject string, s schema, inRequest bool, within []string) {
	if s.Ref != "" {
		if !slices.Contains(within, s.Ref) {
			a.addSchema(subject, a.schemas[path.Base(s.Ref)], inRequest, append(within, s.Ref))
		}
		return
	}
	if len(s.Type)+len(s.OneOf) == 0 {
		a.add(subject, "any JSON")
	}
	for _, name := range s.Type {
		if name == "null" && !inRequest {
			a.add(subject, mayBeNull)
		} else {
			a.add(subject, strings.TrimSpace(name+" "+s.Format))
		}
	}
	for _, name := range s.Required {
		if inRequest {
			a.add(subject, requires+name)
		} else {
			a.add(subject+"."+name, "always")
		}
	}
	for name, field := range s.Properties {
		a.addSchema(subject+"."+name, field, inRequest, within)
	}
	if s.Items != nil {
		a.addSchema(subject+"[]", *s.Items, inRequest, within)
	}
	for _, choice := range s.OneOf {
		a.addSchema(subject, choice, inRequest, within)
	}
}
