package main

import (
	"log"
	"path/filepath"
	"strings"
	"testing"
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
