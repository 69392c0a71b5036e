//go:build libraries

package realdata

import (
	"fmt"
	"time"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/memyard/memyard/cmd/bench/measure"
)

const endpointsInCluster = 10

// NewClusters returns n Envoy clusters. They have equal settings, and differ in their names and
// in the addresses of their endpoints.
func NewClusters(n int) []*cluster.Cluster {
	clusters := make([]*cluster.Cluster, n)
	for i := range clusters {
		name := fmt.Sprintf("outbound|8080||service-%d.shop.svc", i)
		var endpoints []*endpoint.LbEndpoint
		for j := range endpointsInCluster {
			endpoints = append(endpoints, newEndpoint(i*endpointsInCluster+j))
		}
		clusters[i] = &cluster.Cluster{
			Name:                 name,
			ClusterDiscoveryType: &cluster.Cluster_Type{Type: cluster.Cluster_STATIC},
			ConnectTimeout:       durationpb.New(5 * time.Second),
			CircuitBreakers: &cluster.CircuitBreakers{Thresholds: []*cluster.CircuitBreakers_Thresholds{
				{MaxConnections: wrapperspb.UInt32(1024), MaxRetries: wrapperspb.UInt32(3)},
			}},
			LoadAssignment: &endpoint.ClusterLoadAssignment{ClusterName: name, Endpoints: []*endpoint.LocalityLbEndpoints{
				{Locality: &core.Locality{Region: "north", Zone: fmt.Sprint("north-", i%3)}, LbEndpoints: endpoints},
			}},
		}
	}
	return clusters
}

func newEndpoint(i int) *endpoint.LbEndpoint {
	labels, err := structpb.NewStruct(map[string]any{"version": fmt.Sprint("v", i%4), "canary": i%10 == 0})
	measure.Must(err)
	address := &core.SocketAddress{
		Address:       fmt.Sprintf("10.%d.%d.%d", byte(i>>16), byte(i>>8), byte(i)),
		PortSpecifier: &core.SocketAddress_PortValue{PortValue: 8080},
	}
	return &endpoint.LbEndpoint{
		HostIdentifier: &endpoint.LbEndpoint_Endpoint{Endpoint: &endpoint.Endpoint{
			Address: &core.Address{Address: &core.Address_SocketAddress{SocketAddress: address}},
		}},
		Metadata:            &core.Metadata{FilterMetadata: map[string]*structpb.Struct{"envoy.lb": labels}},
		LoadBalancingWeight: wrapperspb.UInt32(1),
	}
}
