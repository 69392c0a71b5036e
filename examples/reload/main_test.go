package main

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestANewFileIsServedAndABadOneIsNot(t *testing.T) {
	sample, err := os.ReadFile("products.json")
	if err != nil {
		t.Fatal(err)
	}
	s := &service{path: filepath.Join(t.TempDir(), "products.json")}
	for i, step := range []struct {
		file, want string
		isBad      bool
	}{
		{string(sample), `"title":"Kettle"`, false},
		{"\ufeff{\"A1\":\r\n{\"title\": \"Teapot\"}}", `"title":"Teapot"`, false},
		{`{"A1": `, `"title":"Teapot"`, true},
		{`{}`, "404", false},
	} {
		modified := time.Unix(int64(1e9+10*i), 0)
		if err := errors.Join(os.WriteFile(s.path, []byte(step.file), 0o666), os.Chtimes(s.path, modified, modified)); err != nil {
			t.Fatal(err)
		}
		err := s.refresh()
		answer := httptest.NewRecorder()
		s.handler().ServeHTTP(answer, httptest.NewRequest("GET", "/products/A1", nil))
		if (err != nil) != step.isBad || !strings.Contains(answer.Body.String(), step.want) {
			t.Errorf("step %d gave the error %v and the answer %s", i, err, answer.Body)
		}
	}
}
