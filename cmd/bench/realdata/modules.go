package realdata

import (
	"encoding/json"
	"os/exec"
	"path/filepath"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// KagomeFile returns the path of the IPA dictionary. Its own package would hold it for good.
func KagomeFile() string {
	return filepath.Join(moduleDir("github.com/ikawaha/kagome-dict/ipa"), "ipa.dict")
}

// KubernetesOpenAPIDir returns a directory with five OpenAPI files, which repeat each other much.
func KubernetesOpenAPIDir() string {
	return filepath.Join(moduleDir("k8s.io/client-go"), "openapi/openapitest/testdata")
}

// moduleDir returns where a module that go.mod requires lies in the module cache.
func moduleDir(module string) string {
	out, err := exec.Command("go", "mod", "download", "-json", module).Output()
	measure.Must(err)
	var downloaded struct{ Dir string }
	measure.Must(json.Unmarshal(out, &downloaded))
	return downloaded.Dir
}
