package cli

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/wire"
)

const filterGroup = "Filters (exact values; given twice, either)"

// filterFlags chooses among a range's events: a query, and a flag for each field of a filter.
type filterFlags struct {
	Query             queryText `env:"-" short:"q" placeholder:"QUERY" help:"Such as 'action:iam:* -status:success \"access denied\"'. Given twice, both must match."`
	audit.FilterInput `embed:"" group:"Filters (exact values; given twice, either)"`
}

// queryText is a flag whose value may start with a minus sign, as a query does that excludes something.
type queryText string

// Decode implements kong.MapperValue.
func (q *queryText) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() || strings.HasPrefix(token.String(), "--") {
		return errors.New("expected a query")
	}
	if *q == "" {
		*q = queryText(fmt.Sprint(token.Value))
	} else {
		*q = queryText(fmt.Sprintf("(%s) (%s)", *q, token.Value))
	}
	return nil
}

// filterValues lets a filter flag be repeated, and leaves its commas alone.
var filterValues = kong.TypeMapper(reflect.TypeFor[audit.Values](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
	var value string
	err := ctx.Scan.PopValueInto("string", &value)
	target.Set(reflect.ValueOf(audit.ValuesOf(append(target.Interface().(audit.Values), value)...)))
	return err
}))

// describeFilterFlags sets the filter flags' help, and disables their environment
// variables: a forgotten one would silently narrow an export.
func describeFilterFlags(k *kong.Kong) error {
	return kong.Visit(k.Model, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok && flag.Group != nil && flag.Group.Key == filterGroup {
			for _, f := range audit.FilterFields() {
				if f.Name == strings.ReplaceAll(flag.Name, "-", "_") {
					flag.Help, flag.PlaceHolder = f.Help, strings.ToUpper(f.Label[strings.LastIndex(f.Label, " ")+1:])
				}
			}
			flag.Envs, flag.Tag.Envs = nil, nil
		}
		return next(nil)
	})
}

// describe returns the query and the filters as one query, or "" if there are none. A query
// that does not parse is left to the server to refuse.
func (f filterFlags) describe() string {
	query, _ := audit.ParseQuery(string(f.Query))
	return audit.And(f.Expr(), query).String()
}

// asQuery returns the query with the filters, for a call that takes only a query.
func (f filterFlags) asQuery() (string, error) {
	if _, err := audit.ParseQuery(string(f.Query)); err != nil || f.Expr() == nil {
		return string(f.Query), f.pointAt(err)
	}
	return f.describe(), nil
}

// mayDrawNotes reports whether the server may have something to say of the query and the filters.
func (f filterFlags) mayDrawNotes() bool {
	query, _ := audit.ParseQuery(string(f.Query))
	hint, _ := f.Suggestion(query)
	return hint != "" || slices.ContainsFunc(query.Terms(), (*audit.Expr).Fingerprinted)
}

// pointAt adds to the refusal of a query the part of it where the fault starts.
func (f filterFlags) pointAt(err error) error {
	if e, ok := errors.AsType[*audit.Error](err); ok && e.Position > 0 && e.Position <= len([]rune(f.Query)) {
		e.Message += fmt.Sprintf(" (at %.30q)", string([]rune(f.Query)[e.Position-1:]))
	}
	return err
}

// showNotes says on standard error what the server has noted of an answer.
func (t *terminal) showNotes(n wire.Notes) {
	if n.SearchedTo != 0 {
		t.notef("Searched as far as %s, and going on.", formatTime(n.SearchedTo))
	}
	if n.Erased > 0 {
		t.notef("Note: %s", evidence.DescribeErased(n.Erased, false))
	}
	if n.Hint != "" {
		t.notef("Note: %s.", n.Hint)
	}
	if n.SuggestedQuery != "" {
		t.notef("Try in its place: --query %s", shellWord(n.SuggestedQuery))
	}
}
