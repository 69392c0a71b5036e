//go:build kubernetes

package internbench

import (
	"context"
	"os"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/memyard/memyard/cmd/bench/internbench/pods"
	"github.com/memyard/memyard/cmd/bench/measure"
)

const serverVariable = "MEMYARD_TEST_APISERVER"

// server returns the way to the API server that .ci/kubernetes has started. It never looks for
// a kubeconfig, which might lead to a cluster that is in use.
func server() *rest.Config {
	host := os.Getenv(serverVariable)
	if host == "" {
		panic("this needs an API server; give the command to .ci/kubernetes as its arguments")
	}
	return &rest.Config{
		Host: host, BearerToken: os.Getenv(serverVariable + "_TOKEN"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: os.Getenv(serverVariable + "_CA")},
		QPS:             -1, WarningHandler: rest.NoWarnings{},
	}
}

// coreClient speaks protobuf. A whole clientset would add its start-up to every memory figure.
func coreClient() *rest.RESTClient {
	scheme, config := runtime.NewScheme(), server()
	measure.Must(corev1.AddToScheme(scheme))
	config.APIPath, config.GroupVersion, config.ContentType = "/api", &corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	measure.Must(err)
	return client
}

// populate creates a cluster's pods, each with its status, unless the namespace is there already.
func populate(ctx context.Context, namespace string, cluster pods.Cluster) error {
	client := coreClient()
	err := client.Post().Resource("namespaces").Body(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) {
		return nil
	} else if err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(16)
	for i := range cluster.Size {
		all.Go(func() error {
			pod, created := cluster.Pod(i, 0), new(corev1.Pod)
			pod.Namespace, pod.ResourceVersion, pod.UID = namespace, "", ""
			if err := client.Post().Namespace(namespace).Resource("pods").Body(pod).Do(ctx).Into(created); err != nil {
				return err
			}
			pod.Status.QOSClass = created.Status.QOSClass // which cannot be changed
			created.Status = pod.Status
			return client.Put().Namespace(namespace).Resource("pods").Name(pod.Name).SubResource("status").Body(created).Do(ctx).Error()
		})
	}
	return all.Wait()
}
