package kong

// flags_test.go adds this file to a copy of kong.

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"time"
)

// Parse prints facts about every command, flag and argument, and exits.
func (k *Kong) Parse([]string) (*Context, error) {
	describeCommand(k.Model.Name, k.Model.Node)
	os.Exit(0)
	return nil, nil
}

func state(subject, format string, args ...interface{}) {
	fmt.Printf("%s: %s\n", subject, fmt.Sprintf(format, args...))
}

func describeCommand(command string, n *Node) {
	state(command, "command")
	if n.DefaultCmd != nil {
		state(command, "default %s", n.DefaultCmd.Name)
	}
	for i, argument := range n.Positional {
		describeValue(command, fmt.Sprintf("argument %d", i+1), argument)
	}
	// A flag may move between a command and its parent, which passes it down.
	for owner := n; owner != nil && n.Leaf(); owner = owner.Parent {
		for _, f := range owner.Flags {
			if f.Name != "help" {
				describeFlag(command, f)
			}
		}
	}
	for _, child := range n.Children {
		for _, name := range append([]string{child.Name}, child.Aliases...) {
			describeCommand(command+" "+name, child)
		}
	}
}

// describeFlag gives an alias a line of its own, so that a flag may be renamed
// if it keeps its old name as one.
func describeFlag(command string, f *Flag) {
	for _, name := range append([]string{f.Name}, f.Aliases...) {
		subject := describeValue(command, "--"+name, f.Value)
		if f.Short != 0 {
			state(subject, "short -%c", f.Short)
		}
		if f.Tag.Negatable != "" {
			state(subject, "negated by %s", negatableFlagName(f.Name, f.Tag.Negatable))
		}
		for _, variable := range f.Envs {
			if variable != "-" {
				state(subject, "$%s", variable)
			}
		}
	}
}

func describeValue(command, name string, v *Value) (subject string) {
	subject = command + " " + name
	if v.Required && (v.Flag == nil || name == "--"+v.Name) {
		state(command, "requires %s", name)
	}
	state(subject, "%s", kindOf(v))
	if v.IsCumulative() {
		state(subject, "repeats")
		if v.Flag != nil && v.Tag.Sep > 0 {
			state(subject, "split at %q", v.Tag.Sep)
		}
	}
	if v.HasDefault {
		state(subject, "default %s", v.Default)
	}
	for _, choice := range strings.Split(v.Enum, ",") {
		if choice != "" {
			state(subject, "accepts %s", strings.TrimSpace(choice))
		}
	}
	return subject
}

func kindOf(v *Value) string {
	t := v.Target.Type()
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	switch {
	case v.IsBool():
		return "no value"
	case t == reflect.TypeOf(time.Second):
		return "duration"
	case t.Kind() >= reflect.Int && t.Kind() <= reflect.Float64 && !reflect.PointerTo(t).Implements(textUnmarshalerType):
		return "number"
	}
	return "text"
}
