package internbench

import (
	"bytes"
	"reflect"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/memyard/memyard/cmd/bench/internbench/pods"
	"github.com/memyard/memyard/intern"
)

func TestInternedPodsEqualTheirOriginals(t *testing.T) {
	cluster := pods.Read(pods.ExemplarPath(), 40)
	for name, form := range forms {
		table := intern.NewTable(intern.Options{})
		var all sync.WaitGroup
		for i := range cluster.Size {
			all.Go(func() {
				wire, _ := form.encode(cluster.Pod(i, 0))
				got, _ := table.Transform(form.decode(wire))
				for _, v := range []any{got, intern.Clone(got), got.(runtime.Object).DeepCopyObject()} {
					if !reflect.DeepEqual(v, form.decode(wire)) {
						t.Errorf("%s pod %d differs", name, i)
					}
				}
				// A Quantity writes to itself when it is marshalled.
				if typed, ok := got.(interface{ Marshal() ([]byte, error) }); ok {
					if again, _ := typed.Marshal(); !bytes.Equal(again, wire) {
						t.Errorf("pod %d marshals differently", i)
					}
				}
			})
		}
		if all.Wait(); table.Stats().SavedBytes < int64(cluster.Size)*5000 {
			t.Errorf("%s pods saved %d bytes", name, table.Stats().SavedBytes)
		}
	}
}
