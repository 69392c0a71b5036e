package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/memyard/memyard/cmd/internal/advise"
	"github.com/memyard/memyard/cmd/internal/replacez"
)

// operands returns the arguments of a command that has no flags but -h. As with compare,
// that may come anywhere before "--".
func operands(args []string) (found []string, err error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for i, arg := range args {
		if arg == "--" {
			return append(found, args[i+1:]...), nil
		}
		if err := flags.Parse([]string{arg}); err != nil {
			return nil, err
		}
		found = append(found, arg)
	}
	return found, nil
}

func parseAdvise(args []string) (command, error) {
	paths, err := operands(args)
	if err == nil && len(paths) == 0 {
		err = errors.New("advise needs a CPU profile, a heap profile or both")
	}
	return func(stdout, _ io.Writer) error { return advise.Run(paths, stdout) }, err
}

func parseReplaceZ(args []string) (command, error) {
	extra, err := operands(args)
	if len(extra) > 0 {
		err = fmt.Errorf("replace-z works on the module that it is run in, and takes no argument such as %q", extra[0])
	}
	return interruptible(func(ctx context.Context, stdout, _ io.Writer) error { return replacez.Run(ctx, ".", stdout) }), err
}
