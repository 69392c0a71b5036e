// Package child runs a measurement in a fresh process, as every memory figure needs.
package child

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// A Process is a child that prints one or more JSON messages of type M, and nothing else.
type Process[M any] struct {
	Program string // by default the running one
	Args    []string
	Env     []string  // added to this process's
	Stderr  io.Writer // if nil, what the child prints there is shown only in an error
	Each    func(M)   // if set, gets each message as it comes
}

// Run returns the child's last message and the processor time that it took.
func (p Process[M]) Run(ctx context.Context) (last M, cpu time.Duration, err error) {
	if p.Program == "" {
		if p.Program, err = os.Executable(); err != nil {
			return last, 0, err
		}
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, p.Program, p.Args...)
	if cmd.Env, cmd.Stderr = append(os.Environ(), p.Env...), p.Stderr; p.Stderr == nil {
		cmd.Stderr = &stderr
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return last, 0, err
	}
	unreadable := errors.New("no result")
	for decoder := json.NewDecoder(stdout); ; unreadable = nil {
		var next M
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			unreadable = err
			break
		}
		if last = next; p.Each != nil {
			p.Each(next)
		}
	}
	_, _ = io.Copy(io.Discard, stdout) // so that stray output cannot block the child
	if err := cmp.Or(cmd.Wait(), unreadable); err != nil {
		return last, 0, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return last, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}
