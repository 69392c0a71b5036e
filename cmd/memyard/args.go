package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A subcommand is one first word of the command line.
type subcommand struct {
	name, operands, summary string
	help                    string

	// define adds the flags, and returns what makes a command of the operands once those are parsed.
	define func(*flag.FlagSet) func(operands []string) (command, error)
}

func subcommands(workloads []workload.Workload) []subcommand {
	return []subcommand{adviseCommand, compareCommand(workloads), replaceZCommand, versionCommand}
}

// parseArgs returns errors that end with how to get help.
func parseArgs(known []subcommand, args []string) (command, error) {
	const hint = "\nRun \"memyard help%s\" for usage"
	var names []string
	for _, s := range known {
		names = append(names, s.name)
	}
	if len(args) == 0 {
		return nil, fmt.Errorf("no command given; use one of %s"+hint, strings.Join(names, ", "), "")
	}
	name, args := args[0], args[1:]
	switch name {
	case "help", "-h", "-help", "--help":
		if len(args) == 0 || args[0] == "help" {
			return printing(overview(known)), nil
		}
		name, args = args[0], []string{"-h"}
	case "-version", "--version":
		name = "version"
	}
	i := slices.Index(names, name)
	if i < 0 {
		return nil, fmt.Errorf("%w"+hint, unknown("command", name, append(names, "help")), "")
	}
	cmd, err := known[i].parse(args)
	if err != nil {
		return nil, fmt.Errorf("%w"+hint, err, " "+name)
	}
	return cmd, nil
}

// parse takes flags before, between and after the operands, up to a "--".
func (s subcommand) parse(args []string) (command, error) {
	flags := flag.NewFlagSet(s.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	finish := s.define(flags)
	var operands []string
	for len(args) > 0 {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			return printing(s.usage(flags)), nil
		} else if err != nil {
			return nil, explain(err, flags)
		}
		rest, taken := flags.Args(), min(flags.NArg(), 1)
		if parsed := len(args) - len(rest); parsed > 0 && args[parsed-1] == "--" {
			taken = len(rest)
		}
		operands, args = append(operands, rest[:taken]...), rest[taken:]
	}
	return finish(operands)
}

// explain adds the nearest name to package flag's error for an unknown flag, which has no type of its own.
func explain(err error, flags *flag.FlagSet) error {
	name, isUnknown := strings.CutPrefix(err.Error(), "flag provided but not defined: ")
	if !isUnknown {
		return err
	}
	var names []string
	flags.VisitAll(func(f *flag.Flag) { names = append(names, "-"+f.Name) })
	return unknown("flag", name, names)
}

func (s subcommand) usage(flags *flag.FlagSet) string {
	var text, defaults strings.Builder
	fmt.Fprintf(&text, "Usage: %s\n\n%s", strings.TrimSpace("memyard "+s.name+" "+s.operands), s.help)
	flags.SetOutput(&defaults)
	if flags.PrintDefaults(); defaults.Len() > 0 {
		fmt.Fprintf(&text, "\nFlags:\n%s", &defaults)
	}
	return text.String()
}

func overview(known []subcommand) string {
	var text strings.Builder
	text.WriteString("Usage: memyard COMMAND [arguments]\n\n")
	for _, s := range known {
		fmt.Fprintf(&text, "  %-10s %s\n", s.name, s.summary)
	}
	return text.String() + "\nRun \"memyard help COMMAND\" for its arguments.\n"
}

func printing(text string) command {
	return func(stdout, _ io.Writer) error {
		_, err := io.WriteString(stdout, text)
		return err
	}
}
