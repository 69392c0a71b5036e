//go:build kubernetes

package internbench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/memyard/memyard/cmd/bench/internbench/pods"
	"github.com/memyard/memyard/intern"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startManager returns a client that reads from the manager's cache. The manager listens on no port.
func startManager(t *testing.T, options cache.Options) client.Client {
	m, err := manager.New(server(), manager.Options{
		Cache: options, Client: client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		Metrics: metrics.Options{BindAddress: "0"}, HealthProbeBindAddress: "0",
	})
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- m.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	if !m.GetCache().WaitForCacheSync(t.Context()) {
		t.Fatal("the cache did not start")
	}
	return m.GetClient()
}

// A view is the pods of one namespace, typed or unstructured.
type view struct {
	namespace string
	pod       client.Object // both are empty
	pods      client.ObjectList

	// edit changes parts that the pods of a workload share.
	edit func(pod client.Object, tag string)
}

func typedView() view {
	return view{"typed", &corev1.Pod{}, &corev1.PodList{}, func(object client.Object, tag string) {
		pod := object.(*corev1.Pod)
		pod.Labels["edited"], pod.Spec.Containers[0].Image = tag, "image:"+tag
	}}
}

func unstructuredView() view {
	pod, list := new(unstructured.Unstructured), new(unstructured.UnstructuredList)
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	return view{"unstructured", pod, list, func(object client.Object, tag string) {
		pod := object.(*unstructured.Unstructured).Object
		pod["metadata"].(map[string]any)["labels"].(map[string]any)["edited"] = tag
		pod["spec"].(map[string]any)["containers"].([]any)[0].(map[string]any)["image"] = "image:" + tag
	}}
}

func (v view) get(ctx context.Context, c client.Client, name string) (client.Object, error) {
	pod := v.pod.DeepCopyObject().(client.Object)
	return pod, c.Get(ctx, client.ObjectKey{Namespace: v.namespace, Name: name}, pod)
}

// list returns the pods in the order of their names.
func (v view) list(t *testing.T, c client.Client, options ...client.ListOption) (all []client.Object) {
	list := v.pods.DeepCopyObject().(client.ObjectList)
	must(t, c.List(t.Context(), list, append(options, client.InNamespace(v.namespace))...))
	must(t, meta.EachListItem(list, func(pod runtime.Object) error {
		all = append(all, pod.(client.Object))
		return nil
	}))
	slices.SortFunc(all, func(a, b client.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return all
}

// agree waits until both caches have the server's versions, and then compares all that they return.
func (v view) agree(t *testing.T, direct, plain, interned client.Client, count int) {
	t.Helper()
	latest, deadline := v.list(t, direct), time.Now().Add(time.Minute)
	isSameVersion := func(a, b client.Object) bool { return a.GetResourceVersion() == b.GetResourceVersion() }
	for _, c := range []client.Client{plain, interned} {
		for ; !slices.EqualFunc(v.list(t, c), latest, isSameVersion); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("a cache does not catch up")
			}
		}
	}
	if len(latest) != count {
		t.Fatalf("there are %d pods, want %d", len(latest), count)
	}
	for _, option := range []client.ListOption{client.MatchingLabels{}, client.HasLabels{"edited"}, client.UnsafeDisableDeepCopy} {
		if !reflect.DeepEqual(v.list(t, interned, option), v.list(t, plain, option)) {
			t.Fatalf("the lists differ with %#v", option)
		}
	}
	for _, pod := range latest {
		got, gotErr := v.get(t.Context(), interned, pod.GetName())
		want, wantErr := v.get(t.Context(), plain, pod.GetName())
		if must(t, errors.Join(gotErr, wantErr)); !reflect.DeepEqual(got, want) {
			t.Fatalf("pod %s differs", pod.GetName())
		}
	}
}

// countLabelMaps returns how many different maps hold the labels of the pods in a cache.
func (v view) countLabelMaps(t *testing.T, c client.Client) int {
	seen := map[uintptr]bool{}
	for _, pod := range v.list(t, c, client.UnsafeDisableDeepCopy) {
		var labels any = pod.GetLabels()
		if u, ok := pod.(*unstructured.Unstructured); ok {
			labels, _, _ = unstructured.NestedFieldNoCopy(u.Object, "metadata", "labels")
		}
		seen[reflect.ValueOf(labels).Pointer()] = true
	}
	return len(seen)
}

func TestAManagerGivesTheSameResults(t *testing.T) {
	if os.Getenv(serverVariable) == "" {
		t.Skip(".ci/kubernetes runs this against a server")
	}
	if os.Getenv("KUBE_CACHE_MUTATION_DETECTOR") != "true" {
		t.Fatal("client-go's mutation detector is off")
	}
	log.SetLogger(klog.Background())
	direct, err := client.New(server(), client.Options{})
	must(t, err)
	plain := startManager(t, cache.Options{})
	interned := startManager(t, cache.Options{DefaultTransform: intern.NewTable(intern.Options{}).Transform})

	const count = 40
	for _, v := range []view{typedView(), unstructuredView()} {
		// The first view's informers list its pods. The second's list those too, and the first's see its pods come.
		must(t, populate(t.Context(), v.namespace, pods.Read(pods.ExemplarPath(), count)))
		v.agree(t, direct, plain, interned, count)
		if with, without := v.countLabelMaps(t, interned), v.countLabelMaps(t, plain); with > count/2 || without != count {
			t.Errorf("%s: %d maps of labels with the line, and %d without", v.namespace, with, without)
		}

		all := v.list(t, interned)
		for i := 0; i < count; i += 2 {
			pod, err := v.get(t.Context(), interned, all[i].GetName())
			must(t, err)
			v.edit(pod, fmt.Sprint(i%3))
			must(t, interned.Update(t.Context(), pod))
		}
		v.agree(t, direct, plain, interned, count)
		if edited := len(v.list(t, interned, client.HasLabels{"edited"})); edited != count/2 {
			t.Errorf("%s: %d pods are edited, want %d", v.namespace, edited, count/2)
		}

		for _, pod := range all[:count/4] {
			must(t, interned.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
		}
		v.agree(t, direct, plain, interned, count-count/4)
		if _, err := v.get(t.Context(), interned, all[0].GetName()); !apierrors.IsNotFound(err) {
			t.Errorf("%s: reading a deleted pod gives %v", v.namespace, err)
		}
	}
	time.Sleep(3 * time.Second) // the mutation detector looks once a second, and panics
}
