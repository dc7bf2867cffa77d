package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
)

// aside returns a terminal whose output goes beside a question, so that it is seen even if the command's own is JSON or goes to a file.
func (t *terminal) aside() *terminal { return &terminal{stdout: t.stderr, stderr: t.stderr} }

// confirm asks on standard error before something that cannot be undone, unless yes is set. It
// returns nil only if the next line of standard input, terminal or not, is y or yes.
func (t *terminal) confirm(question string, yes bool) error {
	if yes {
		return nil
	}
	fmt.Fprint(t.stderr, printable(question), " [y/N] ")
	answer, err := bufio.NewReader(t.stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(t.stderr)
	}
	switch word := strings.ToLower(strings.TrimSpace(answer)); {
	case word == "y" || word == "yes":
		return nil
	case word == "" && err != nil:
		return usagef("standard input gave no answer, so nothing was done").WithHint("to go ahead without being asked, add --yes")
	}
	return errors.New("the answer was not yes, so nothing was done")
}
