package cli

import (
	"fmt"
	"regexp"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// hintFor returns a refusal's hint in terms of commands and flags.
func hintFor(e *audit.Error) string {
	switch e.Code {
	case audit.CodeNoSuchTenant:
		return "check the name; an operator creates tenants with `exhibit tenant set NAME`"
	case "unauthenticated":
		return "check --token or EXHIBIT_TOKEN; an operator makes tokens with `exhibit token create`"
	}
	return e.HintIn(func(f audit.Fix) string {
		flag := strings.TrimSuffix("--"+strings.ReplaceAll(f.Field, "_", "-")+" "+shellWord(f.Value), " true")
		if f.Tenant != "" {
			return fmt.Sprintf("an operator can run `exhibit tenant set %s %s`", shellWord(f.Tenant), flag)
		}
		return "use " + flag
	})
}

// exportCommand returns an `exhibit exports` command line for x, to suggest in a hint.
func exportCommand(verb string, x wire.Export) string {
	command := "exhibit exports " + verb + " " + shellWord(x.ID)
	if x.Tenant != audit.DefaultTenant {
		command += " --tenant " + shellWord(x.Tenant)
	}
	return command
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
