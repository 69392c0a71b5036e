//go:build libraries

package realdata

import (
	"encoding/json"
	"fmt"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/memyard/memyard/cmd/bench/measure"
)

func TestQuantity(t *testing.T) {
	library[[]*resource.Quantity]{
		build: func() (quantities []*resource.Quantity) {
			for _, text := range []string{"1.5Gi", "1.5Gi", "250m", "1e30"} {
				quantities = append(quantities, new(resource.MustParse(text)))
			}
			return quantities
		},
		ask: func(quantities []*resource.Quantity) string {
			return fmt.Sprintln(quantities, quantities[0].Cmp(*quantities[3]), quantities[2].AsDec(), quantities[1].Value())
		},
		answerHas:           "[1536Mi 1536Mi 250m 1e30] -1 0.250 1610612736",
		mostOrdinaryPercent: 100,
	}.check(t)
}

func newPods() (pods []*core.Pod) {
	for _, word := range words(10) {
		pod := new(core.Pod)
		measure.Must(json.Unmarshal(fmt.Appendf(nil, `{
			"metadata": {"name": %q, "labels": {"app": "shop"}, "creationTimestamp": "2026-01-02T03:04:05Z",
				"managedFields": [{"manager": "kubelet", "fieldsV1": {"f:status": {}}}]},
			"spec": {
				"containers": [{"name": "web", "image": "shop:1", "resources": {"limits": {"memory": "1.5Gi", "cpu": "0.5"}},
					"readinessProbe": {"httpGet": {"port": "http"}}, "env": [{"name": "MODE", "value": "live"}]}],
				"volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1.5Gi"}}]},
			"status": {"phase": "Running", "startTime": "2026-01-02T03:04:06+05:30"}}`, word), pod))
		pods = append(pods, pod)
	}
	return pods
}

func TestPods(t *testing.T) {
	library[[]*core.Pod]{
		build: newPods,
		ask: func(pods []*core.Pod) string {
			pod := pods[8]
			return fmt.Sprintf("%q %s %v %v", must(pod.Marshal()), must(json.Marshal(pods)),
				pod.Spec.Containers[0].Resources.Limits.Memory(), equality.Semantic.DeepEqual(pod, pod.DeepCopy()))
		},
		answerHas:           "1536Mi true",
		mostOrdinaryPercent: 50,
	}.check(t)
}
