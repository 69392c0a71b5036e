package codec_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"testing"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/savefile"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Every CPU and every later version must write these bytes, and read them.
func TestGoldenFile(t *testing.T) {
	const path = "testdata/golden-1.bin"
	keys, values := must(codec.NewKeys[codec.GoldenKey]()), must(codec.NewValues[codec.GoldenValue](nil))
	header := savefile.Header{Kind: savefile.MapFile, Version: 1, Type: codec.Entries(keys.Describe(), values.Describe())}
	key, value := codec.GoldenEntry()
	var written bytes.Buffer
	err := savefile.WriteEnvelope(&written, header, func(w *savefile.Writer) error {
		return errors.Join(w.Block(must(keys.Encode(nil, &key))), w.Block(values.ToFile(nil, must(values.Append(nil, &value, math.MaxInt)))))
	})
	if err != nil || !bytes.Equal(written.Bytes(), must(os.ReadFile(path))) {
		t.Errorf("the bytes that are written have changed, or there is an error: %v", err)
	}
	file := must(savefile.OpenFile(path, header))
	defer file.Close()
	if got := must(keys.Decode(must(file.Read(file.Blocks[0], nil)))); got != key {
		t.Errorf("got the key %v, want %v", got, key)
	}
	got := must(values.Decode(must(values.FromFile(nil, must(file.Read(file.Blocks[1], nil)), nil))))
	// These two have private fields that equal values need not share.
	if fmt.Sprint(got.Float, got.Times) != fmt.Sprint(value.Float, value.Times) {
		t.Errorf("got %v and %v", got.Float, got.Times)
	}
	if got.Float, got.Times = value.Float, value.Times; !reflect.DeepEqual(got, value) {
		t.Errorf("got %+v, want %+v", got, value)
	}
}
