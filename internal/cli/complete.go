package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
)

// completeCommand is what the scripts in deploy/completion call. They pass the words as arguments,
// so that no variable, such as COMP_LINE, can keep another command from running.
const completeCommand = "__complete"

// printCompletions prints the commands, flags or choices that can stand for the last word, which may be empty.
// The first word is the program. If nothing is printed, the shell offers files.
func printCompletions(parser *kong.Kong, line []string) error {
	tree, err := kongplete.Command(parser)
	if err != nil || len(line) < 2 {
		return err
	}
	before, word := slices.Clone(line[1:len(line)-1]), line[len(line)-1]
	// exhibit-verify is completed from here, so that it links nothing for this.
	if strings.HasSuffix(line[0], "exhibit-verify") {
		before = slices.Insert(before, 0, "verify")
	}
	// Bash passes --flag=value as three words, and the other shells as one.
	before = slices.DeleteFunc(before, func(w string) bool { return w == "=" })
	var kept string
	if word == "=" {
		word = ""
	} else if flag, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(flag, "--") {
		before, word, kept = append(before, flag), value, flag+"="
	}
	args := complete.Args{All: append(before, word), Completed: before, Last: word}
	if len(before) > 0 {
		args.LastCompleted = before[len(before)-1]
	}
	for _, choice := range slices.Sorted(slices.Values(tree.Predict(args))) {
		if choice != "" && strings.HasPrefix(choice, word) {
			fmt.Fprintln(parser.Stdout, kept+choice)
		}
	}
	return nil
}
