package misuse

import (
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

// A subject is one exported type.
type subject struct {
	name    string
	states  []state
	methods []method
}

type state struct {
	name string
	make func() reflect.Value // a pointer to the type
}

// A method takes the subject as its first argument.
type method struct {
	name string
	call reflect.Value
}

func of[T any](ended func() *T, functions ...any) subject {
	t := reflect.TypeFor[T]()
	typeName, _, _ := strings.Cut(t.Name(), "[")
	s := subject{name: strings.TrimPrefix(t.PkgPath(), "github.com/memyard/") + "." + typeName}
	add := func(name string, value func() *T) {
		s.states = append(s.states, state{name, func() reflect.Value { return reflect.ValueOf(value()) }})
	}
	add("nil", func() *T { return nil })
	add("zero", func() *T { return new(T) })
	if ended != nil {
		add("closed", ended)
	}
	for m := range reflect.PointerTo(t).Methods() {
		// z.Allocator embeds a sync.Mutex, as its original does, and that is Go's to define.
		if _, ofMutex := reflect.TypeFor[*sync.Mutex]().MethodByName(m.Name); !ofMutex {
			s.methods = append(s.methods, method{m.Name, m.Func})
		}
	}
	for i, f := range functions {
		call := reflect.ValueOf(f)
		name := fmt.Sprintf("function %d (%s)", i+1, path.Base(runtime.FuncForPC(call.Pointer()).Name()))
		s.methods = append(s.methods, method{name, call})
	}
	return s
}

// A trial calls some methods on one value.
type trial struct {
	subject subject
	state   state
	size    int // of the arguments; 0 makes them all zero values
	methods []method
}

// trials has each method twice on a value of its own, since a panic may leave a lock
// held, and then all methods twice on one value.
func trials() (all []trial) {
	for _, s := range subjects {
		for _, st := range s.states {
			for _, size := range []int{0, 1, 4096} {
				for _, m := range s.methods {
					all = append(all, trial{s, st, size, []method{m, m}})
				}
				all = append(all, trial{s, st, size, append(s.methods[:len(s.methods):len(s.methods)], s.methods...)})
			}
		}
	}
	return all
}

// The child process writes lines that begin with these.
const (
	calling = "misuse: calling "
	finding = "misuse: finding "
)

const (
	firstTrialVariable = "MEMYARD_FIRST_TRIAL"
	patience           = 20 * time.Second // with one call
)

// The calls run in a child process, which names each before it makes it. If the child
// dies, the last name is the culprit, and another child goes on with the next state.
func TestMisuseIsSurvivable(t *testing.T) {
	if testkit.IsChild(t) {
		t.Chdir(os.Getenv("MEMYARD_TRIAL_DIR"))
		memyard.SetReportHook(func(error) {}) // much is dropped without Close
		first, all := must(strconv.Atoi(os.Getenv(firstTrialVariable))), trials()
		for i := first; i < len(all); i++ {
			all[i].run(i)
		}
		return
	}
	reported, all := map[string]bool{}, trials()
	for next := 0; next < len(all); {
		out, err := testkit.RunChild(t, firstTrialVariable+"="+strconv.Itoa(next), "MEMYARD_TRIAL_DIR="+t.TempDir())
		for line := range strings.Lines(out) {
			if text, ok := strings.CutPrefix(line, finding); ok && !reported[text] {
				reported[text] = true
				t.Error(strings.TrimSpace(text))
			}
		}
		last := strings.LastIndex(out, calling)
		if last < 0 {
			t.Fatalf("no call was made: %v\n%s", err, out)
		}
		if err == nil {
			return
		}
		number, rest, _ := strings.Cut(out[last+len(calling):], " ")
		call, lastWords, _ := strings.Cut(rest, "\n")
		t.Errorf("%s ended the process:\n%.1500s", call, lastWords)
		next = must(strconv.Atoi(number))
		for failed := all[next]; next < len(all) && all[next].subject.name == failed.subject.name && all[next].state.name == failed.state.name; {
			next++
		}
	}
}

func (tr trial) run(number int) {
	fmt.Printf("%s%d making a %s %s\n", calling, number, tr.state.name, tr.subject.name)
	value := tr.state.make()
	for _, m := range tr.methods {
		call := fmt.Sprintf("%s of a %s %s", m.name, tr.state.name, tr.subject.name)
		fmt.Printf("%s%d %s, with arguments of size %d,\n", calling, number, call, tr.size)
		watchdog := time.AfterFunc(patience, func() {
			fmt.Println("it hangs")
			os.Exit(1)
		})
		if p := tr.call(m, value); p != nil && !tr.mayPanicWith(p) {
			fmt.Printf("%s%s panics with %q, not with an error that says what to do\n", finding, call, fmt.Sprint(p))
		}
		watchdog.Stop()
	}
}

func (tr trial) call(m method, value reflect.Value) (panicked any) {
	t, args := m.call.Type(), []reflect.Value{value}
	for i := 1; i < t.NumIn(); i++ {
		if tr.size == 0 {
			args = append(args, reflect.Zero(t.In(i)))
		} else {
			args = append(args, plausible(t.In(i), tr.size))
		}
	}
	call := m.call.Call
	if t.IsVariadic() {
		call = m.call.CallSlice
	}
	defer func() { panicked = recover() }()
	for _, result := range call(args) {
		use(result)
	}
	return nil
}

// mayPanicWith accepts any error of ours. It accepts the runtime's own only where a nil
// was passed, which is what that error says and costs the fast paths no test. The
// arena of compat/arena panics with a string, as its original does, and the other compatible
// packages with ErrInvalidArgument or ErrClosed.
func (tr trial) mayPanicWith(p any) bool {
	err, isError := p.(error)
	runtimeError, isRuntimes := p.(runtime.Error)
	switch {
	case isRuntimes:
		// A zero gomem.MemoryReader embeds a nil *Memory, as the original does.
		embedsNil := tr.state.name == "zero" && strings.HasSuffix(tr.subject.name, "gomem.MemoryReader")
		return (tr.state.name == "nil" || tr.size == 0 || embedsNil) && strings.Contains(runtimeError.Error(), "nil ")
	case strings.Contains(tr.subject.name, "/compat/arena."):
		text, _ := p.(string)
		return strings.HasPrefix(text, "arena: ")
	case strings.Contains(tr.subject.name, "/compat/"):
		return errors.Is(err, memyard.ErrInvalidArgument) || errors.Is(err, memyard.ErrClosed)
	}
	return isError
}
