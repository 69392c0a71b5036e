// Logins is a cache of structs outside the Go heap, with a loader and a warm restart.
// Run it twice: the second run finds the logins that the first one loaded.
//
//	go run ./examples/logins /tmp/logins.cache ann bo ann
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"time"

	"github.com/memyard/memyard/offcache"
)

type login struct {
	User, Email, Address string
	Roles                []string
	Since                time.Time
	Visits               int
}

func serve(ctx context.Context, out io.Writer, path string, tokens []string) error {
	logins, err := offcache.NewTyped[string, login](offcache.Options{MaxBytes: 1 << 30})
	if err != nil {
		return err
	}
	defer logins.Close()
	if err := logins.Restore(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Println("starting cold:", err) // as after a change to the type login
	}
	for _, token := range tokens {
		l, err := logins.GetOrLoad(ctx, token, queryDatabase)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, l.Email, l.Roles, "since", l.Since.Format(time.RFC3339Nano))
	}
	return logins.Save(path)
}

// queryDatabase stands for the slow source of logins. Each is good for an hour.
func queryDatabase(_ context.Context, token string) (login, time.Duration, error) {
	log.Println("loading", token)
	return login{User: token, Email: token + "@example.com", Roles: []string{"reader", "editor"}, Since: time.Now()}, time.Hour, nil
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: logins FILE TOKEN...")
	}
	if err := serve(context.Background(), os.Stdout, os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}
