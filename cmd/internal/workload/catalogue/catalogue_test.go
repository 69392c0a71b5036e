package catalogue

import (
	"log"
	"os"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != ClientCommand {
		os.Exit(m.Run())
	}
	if err := RunClient(os.Args[2:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func TestEveryVariantFindsTheSameProducts(t *testing.T) {
	if got := workloadtest.Agree(t, holding(2000, 2000), workload.Config{}); got["products"] != 2000 || got["checksum"] == 0 {
		t.Errorf("got %v", got)
	}
}

func TestEveryVariantServesTheSameBytes(t *testing.T) {
	if got := workloadtest.Agree(t, serving([2]int{2000}, [2]int{64}), workload.Config{}); got["checksum"] == 0 {
		t.Errorf("got %v", got)
	}
}
