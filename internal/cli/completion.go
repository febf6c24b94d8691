package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// lineVariable is how a shell asks for the words that may come next.
const lineVariable = "COMP_LINE"

// CompletionCommand is karrow completion.
type CompletionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Help is the rest of --help.
func (*CompletionCommand) Help() string {
	return `Examples, for the shell's start-up file:

	eval "$(karrow completion bash)"
	karrow completion fish | source`
}

var completionScripts = map[string]string{
	"bash": "complete -o default -C %[1]s %[1]s\n",
	"zsh":  "autoload -U +X compinit bashcompinit && { (( $+functions[compdef] )) || compinit; } && bashcompinit\ncomplete -o default -C %[1]s %[1]s\n",
	"fish": "complete -c %[1]s -a '(env " + lineVariable + "=(commandline -cp) %[1]s)'\n",
}

// Run prints the script.
func (c *CompletionCommand) Run(parsed *kong.Context, proc *Process) error {
	_, err := fmt.Fprintf(proc.Stdout, completionScripts[c.Shell], parsed.Model.Name)
	return err
}

// completions gives the commands, flags or values that start as a line's last word does. Where there are none, shells offer files.
func completions(program *kong.Node, line string) (words []string) {
	typed := strings.Fields(line + "\x00") // which makes a word of nothing, too
	last := strings.TrimSuffix(typed[len(typed)-1], "\x00")
	for _, command := range program.Children {
		switch {
		case len(typed) == 2:
			words = append(words, command.Name)
		case len(typed) > 2 && typed[1] == command.Name:
			words = argumentsOf(command, typed[len(typed)-2], last)
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" || !strings.HasPrefix(word, last) })
}

func argumentsOf(command *kong.Node, before, last string) (words []string) {
	for _, flag := range command.Flags {
		if isAskedFor := before == "--"+flag.Name || before == "-"+string(flag.Short); isAskedFor && !flag.IsBool() {
			return strings.Split(cmp.Or(flag.Enum, flag.Tag.Get("completes")), ",")
		}
		if strings.HasPrefix(last, "-") {
			words = append(words, "--"+flag.Name)
		}
	}
	for _, argument := range command.Positional {
		words = append(words, argument.EnumSlice()...)
	}
	return words
}
