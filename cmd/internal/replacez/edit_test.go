package replacez

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestRewrite(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		files := mock()
		files["z/buffer_test.go"], files["z/btree_test.go"], files["z/simd/file.go"] = nil, nil, nil
		for name, text := range files {
			files[name] = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r"), nil), []byte("\n"), []byte(newline))
		}
		if err := rewrite(files); err != nil {
			t.Fatal(err)
		}
		want := []string{"cache.go", "go.mod", "z/btree.go", "z/btree_test.go", "z/memyard.go", "z/simd/file.go", "z/z.go"}
		if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		edited := string(files["z/z.go"]) + string(files["z/btree.go"])
		for text, wanted := range map[string]bool{
			editNotice: true, "markWritten(t.buffer)" + newline: true, "Memclr(t.buffer.Data(0))": true, "Memclr() { Memclr(o.buf) }": true,
			"is a mock": false, "func Memclr": false, "func ZeroOut": false, "func SetTmpDir": false,
		} {
			if strings.Contains(edited, text) != wanted {
				t.Errorf("%q should be there: %t\n%s", text, wanted, edited)
			}
		}
	}
}

func TestRewriteRefusesToLoseAPI(t *testing.T) {
	for source, want := range map[string]string{
		"func Realloc() {}":                            "Realloc",
		"const a, PageSize = 1, 2":                     "PageSize",
		"type MmapFile struct{ Data, Name []byte }":    "MmapFile.Name",
		"func (BufferType) Valid() {}":                 "BufferType.Valid",
		"func (":                                       "z/file.go:",
		"type t struct{ X int }; func (t) Public() {}": "",
	} {
		files := mock()
		files["z/file.go"] = []byte("package z\n" + source)
		if err := rewrite(files); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
	if rewrite(tree{"go.mod": nil}) == nil {
		t.Error("a module without z was accepted")
	}
}

func TestForwardersCoverCompatZ(t *testing.T) {
	offered, err := offeredNames()
	must(err)
	offered["SetBudget"] = true // it is memyard's own, and is called through compat/z
	files, err := readTree("../../../compat/z")
	must(err)
	for name, source := range files {
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		syntax, err := parse(name, source)
		must(err)
		for _, exported := range exportedNames(syntax) {
			if !offered[exported] {
				t.Errorf("%s has no forwarder", exported)
			}
		}
	}
}
