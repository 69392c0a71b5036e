package main

import (
	"errors"
	"log"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memyard/memyard/offcache"
)

func TestSecondRunIsWarm(t *testing.T) {
	var loads strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&loads)
	path := filepath.Join(t.TempDir(), "logins.cache")
	var runs [2]strings.Builder
	for i := range runs {
		if err := serve(t.Context(), &runs[i], path, []string{"ann", "bo", "ann"}); err != nil {
			t.Fatal(err)
		}
	}
	if strings.Count(loads.String(), "loading") != 2 || runs[0].String() != runs[1].String() || !strings.Contains(runs[1].String(), "bo@example.com") {
		t.Errorf("the loads were\n%sand the runs printed\n%s%s", &loads, &runs[0], &runs[1])
	}
}

func TestAFileOfAnOlderTypeStartsCold(t *testing.T) {
	var logged, out strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	path := filepath.Join(t.TempDir(), "logins.cache")
	older, err := offcache.NewTyped[string, struct{ User string }](offcache.Options{MaxBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer older.Close()
	if err := errors.Join(older.Save(path), serve(t.Context(), &out, path, []string{"ann"}), serve(t.Context(), &out, path, []string{"ann"})); err != nil {
		t.Fatal(err)
	}
	if strings.Count(logged.String(), "starting cold") != 1 || strings.Count(logged.String(), "loading") != 1 {
		t.Errorf("the runs logged\n%s", &logged)
	}
}
