package postgres

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// statement collects the arguments of a statement that reads events. Each is planned with its
// values, which decide the best index.
type statement struct{ values []any }

func (s *statement) param(v any) string {
	s.values = append(s.values, v)
	return fmt.Sprintf("$%d", len(s.values))
}

func (s *statement) args() []any {
	return append([]any{pgx.QueryExecModeCacheDescribe, resultFormats}, s.values...)
}

// where returns a condition that all of q's events meet. If q's filter has a Query, others may
// meet it too, so the caller must try each row against that.
func (s *statement) where(q audit.Query) string {
	r := q.Remaining()
	sql := fmt.Sprintf(" WHERE tenant = %s AND time >= %s AND time < %s", s.param(q.Tenant), s.param(r.From), s.param(r.To))
	if x := q.Filter.Expr(); x != nil {
		sql += " AND " + s.narrow(x, false)
	}
	if k := q.After; k != nil {
		beyond := ">"
		if q.Descending {
			beyond = "<"
		}
		sql += fmt.Sprintf(" AND (time, received_at, position) %s (%s, %s, %s)",
			beyond, s.param(k.Time), s.param(k.ReceivedAt), s.param(int32(k.Position)))
	}
	return sql
}

// byKeys returns a FROM that looks up each of q.Only in turn. As a plain join, it could be planned
// to compare every row with every key, on a partition that has no statistics yet.
func (s *statement) byKeys(table string, q audit.Query) string {
	times, arrivals, positions := keyColumns(q.Only)
	return fmt.Sprintf(`unnest(%s::timestamptz[], %s::timestamptz[], %s::int[]) WITH ORDINALITY wanted (t, r, p, n), LATERAL (
		SELECT * FROM %s WHERE tenant = %s AND time = t AND received_at = r AND position = p OFFSET 0) found ORDER BY n`,
		s.param(times), s.param(arrivals), s.param(positions), table, s.param(q.Tenant))
}

func keyColumns(keys []audit.Key) (times, arrivals []audit.Micros, positions []int32) {
	times, arrivals, positions = make([]audit.Micros, len(keys)), make([]audit.Micros, len(keys)), make([]int32, len(keys))
	for i, k := range keys {
		times[i], arrivals[i], positions[i] = k.Time, k.ReceivedAt, int32(k.Position)
	}
	return times, arrivals, positions
}

const anyRow = "true"

func join(operator string, conditions []string) string {
	return "(" + strings.Join(conditions, " "+operator+" ") + ")"
}

// narrow returns a condition that is met by every row that x matches or, if negated, that it does not.
func (s *statement) narrow(x *audit.Expr, negated bool) string {
	switch {
	case x.Op == audit.OpNot:
		return s.narrow(x.Of[0], !negated)
	case x.Op != audit.OpTerm:
		parts := make([]string, len(x.Of))
		for i, part := range x.Of {
			parts[i] = s.narrow(part, negated)
		}
		if x.Op == audit.OpAnd != negated {
			return join("AND", parts)
		}
		return join("OR", parts)
	case !negated:
		return s.narrowTerm(x)
	case audit.IsColumn(x.Field) && len(x.Exact()) > 0:
		return fmt.Sprintf("%s <> ALL (%s)", x.Field, s.param(x.Exact()))
	}
	return anyRow // the condition of a pattern may be met by more than it matches, so it cannot be negated
}

func (s *statement) narrowTerm(x *audit.Expr) string {
	var options []string
	patterns, columns := x.Patterns(), audit.ColumnsOf(x.Field)
	if audit.IsColumn(x.Field) {
		if exact := x.Exact(); len(exact) > 0 {
			options = append(options, s.equalsAny(x.Field, exact))
		}
		for _, p := range patterns {
			options = append(options, s.columnLike(x.Field, p))
		}
		return join("OR", options)
	}
	// Any other term needs its value to be somewhere in its columns' text.
	for _, text := range x.Exact() {
		patterns = append(slices.Clip(patterns), audit.Value{audit.Fold(text)})
	}
	inJSON := slices.Contains(columns, audit.FieldDetails)
	if inJSON { // an escape can spell any character
		options = append(options, `strpos(details, E'\\u') > 0`, `strpos(details, E'\\/') > 0`)
	}
	for _, p := range patterns {
		pieces := audit.Value{""}
		for _, piece := range p {
			pieces = append(pieces, strings.FieldsFunc(piece, func(r rune) bool { return inJSON && (r == '"' || r == '\\') })...)
		}
		options = append(options, s.like("concat("+strings.Join(columns, ", ")+")", append(pieces, "")))
	}
	return join("OR", options)
}

// indexedPrefix is how many characters of a column its index holds.
const indexedPrefix = 200

// equalsAny is exact, and is written so that it can use the column's index.
func (s *statement) equalsAny(column string, values []string) string {
	const mostProbes = 50
	equal := func() string { return fmt.Sprintf("%s = ANY (%s)", column, s.param(values)) }
	if len(values) > mostProbes || slices.Contains(values, "") {
		return equal()
	}
	indexed := func(format string) string {
		probes := make([]string, len(values))
		for i, v := range values {
			probes[i] = fmt.Sprintf(format, s.param(v))
		}
		return fmt.Sprintf(format, column) + " IN (" + strings.Join(probes, ", ") + ")"
	}
	switch column {
	case "actor", "target_id", "session_id":
		sql := column + " <> '' AND " + indexed(fmt.Sprintf("left(%%s, %d)", indexedPrefix))
		if slices.ContainsFunc(values, func(v string) bool { return utf8.RuneCountInString(v) >= indexedPrefix }) {
			sql += " AND " + equal()
		}
		return sql
	case "action", "status", "target_type", "request_id", audit.ColumnIP:
		return indexed("hashtext(%s)") + " AND " + equal()
	}
	return equal()
}

// columnLike finds the beginning of an action in its index, as far as that is ASCII.
func (s *statement) columnLike(column string, p audit.Value) string {
	prefix := p[0]
	if end := strings.IndexFunc(prefix, func(r rune) bool { return r > unicode.MaxASCII }); end >= 0 {
		prefix = prefix[:end]
	}
	if prefix = prefix[:min(len(prefix), indexedPrefix)]; column != "action" || prefix == "" {
		return s.like(column, p)
	}
	sql := fmt.Sprintf(`fold_ascii(left(action, %d)) COLLATE "C" LIKE %s`, indexedPrefix, s.param(likeEscapes.Replace(prefix)+"%"))
	if slices.Equal(p, audit.Value{prefix, ""}) {
		return sql
	}
	return sql + " AND " + s.like(column, p)
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// like returns the condition that text, once folded, matches a folded pattern. In the C collation
// lower folds only A to Z, whatever the server's locale, so each other letter that matters is replaced.
func (s *statement) like(text string, p audit.Value) string {
	const mostReplacements = 64
	letters := slices.Compact(slices.Sorted(slices.Values([]rune(strings.Join(p, "")))))
	var replacements [][2]rune
	for _, letter := range letters {
		for _, other := range otherCases(letter) {
			replacements = append(replacements, [2]rune{other, letter})
		}
	}
	if len(replacements) > mostReplacements {
		return anyRow
	}
	text = "lower(" + text + ")"
	for _, r := range replacements {
		text = fmt.Sprintf("replace(%s, chr(%d), chr(%d))", text, r[0], r[1])
	}
	pieces := make([]string, len(p))
	for i := range p {
		pieces[i] = likeEscapes.Replace(p[i])
	}
	return text + " LIKE " + s.param(strings.Join(pieces, "%"))
}

// otherCases returns the characters outside ASCII that audit.Fold turns into a folded one.
func otherCases(folded rune) (others []rune) {
	if folded == 'i' {
		return []rune{'İ', 'ı'}
	}
	for r := unicode.SimpleFold(folded); r != folded; r = unicode.SimpleFold(r) {
		if r > unicode.MaxASCII && audit.Fold(string(r)) == string(folded) {
			others = append(others, r)
		}
	}
	return others
}
