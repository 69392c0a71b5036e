//go:build libraries

package realdata

import (
	"context"
	"fmt"
	"slices"
	"testing"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/stream/v3"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
)

func TestEnvoyClusters(t *testing.T) {
	library[[]*cluster.Cluster]{
		build: func() []*cluster.Cluster { return NewClusters(3) },
		ask: func(clusters []*cluster.Cluster) string {
			return fmt.Sprintln(clusters[1].GetName(), clusters[1].ValidateAll(), wireOf(clusters[0]), wireOf(clusters[2]))
		},
		answerHas: "service-1.shop.svc <nil>",
		writable:  true,
	}.check(t)
}

// snapshot is read by a first delta watch, which has it compute the versions of its resources.
var snapshot = library[*cache.Snapshot]{
	build: func() *cache.Snapshot {
		var clusters []types.Resource
		for _, c := range NewClusters(3) {
			clusters = append(clusters, c)
		}
		return must(cache.NewSnapshot("1", map[resource.Type][]types.Resource{resource.ClusterType: clusters}))
	},
	ask: func(s *cache.Snapshot) string {
		snapshots := cache.NewSnapshotCache(false, cache.IDHash{}, nil)
		measure.Must(snapshots.SetSnapshot(context.Background(), "proxy", s))
		responses := make(chan cache.DeltaResponse, 1)
		request := &cache.DeltaRequest{Node: &core.Node{Id: "proxy"}, TypeUrl: resource.ClusterType}
		must(snapshots.CreateDeltaWatch(request, stream.NewDeltaSubscription(nil, nil, nil, true), responses))
		var sent []string
		for _, r := range must((<-responses).GetDeltaDiscoveryResponse()).GetResources() {
			sent = append(sent, fmt.Sprintf("%s %s %q", r.GetName(), r.GetVersion(), r.GetResource().GetValue()))
		}
		slices.Sort(sent)
		return fmt.Sprintln(len(sent), sent)
	},
	answerHas: "3 [outbound|8080||service-0",
	writable:  true,
	register:  frozen.Register[*cluster.Cluster],
}

func TestEnvoySnapshot(t *testing.T) {
	l := snapshot
	l.rules = []frozen.Rule{
		frozen.Mutable("github.com/envoyproxy/go-control-plane/pkg/cache/v3.Snapshot.VersionMap"),
		frozen.Mutable("github.com/envoyproxy/go-control-plane/pkg/cache/v3.Snapshot.marshaled"),
	}
	l.mostOrdinaryPercent = 1
	l.check(t)
}

func TestEnvoySnapshotThatIsPrepared(t *testing.T) {
	l := snapshot
	l.chosenRules = []frozen.Rule{frozen.Prepare(func(s *cache.Snapshot) { measure.Must(s.ConstructVersionMap()) })}
	l.check(t)
}
