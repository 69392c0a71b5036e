//go:build kubernetes

package internbench

import (
	"context"
	"fmt"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/memyard/memyard/cmd/bench/internbench/pods"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

const (
	informedPods      = 15_000
	informedNamespace = "informer"
	liveMiB           = "live heap"
)

func newInformer(form string) cache.SharedIndexInformer {
	indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	if form == "typed" {
		source := cache.NewListWatchFromClient(coreClient(), "pods", informedNamespace, fields.Everything())
		return cache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, indexers)
	}
	client := dynamic.NewForConfigOrDie(server()).Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(informedNamespace)
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (kuberuntime.Object, error) {
			return client.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) { return client.Watch(ctx, o) },
	}, &unstructured.Unstructured{}, 0, indexers)
}

// informerChild takes a side and a form.
func informerChild(args []string) measure.Values {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	before, informer := liveHeap(), newInformer(args[1])
	measure.Must(informer.SetTransform(Transform(args[0])))
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	peak := meminfo.Read().PeakRSS
	if held := len(informer.GetStore().ListKeys()); held != informedPods {
		panic(fmt.Errorf("the informer has %d of %d pods", held, informedPods))
	}
	after := liveHeap()
	runtime.KeepAlive(informer)
	return measure.Values{liveMiB: measure.MiB(int64(after.HeapAlloc - before.HeapAlloc)), measure.PeakRSSMiB: measure.MiB(peak)}
}

func informerCase(r *measure.Report, form string) {
	measure.Must(populate(context.Background(), informedNamespace, pods.Read(RealPods(), informedPods)))
	s := r.Interleave(Sides, func(side string) measure.Values { return r.Child("informer", side, form) })
	r.Show([]measure.Column{s.Column("Live heap (MiB)", liveMiB), s.PeakRSS()}, gains...)
}

func typedInformerCase(r *measure.Report) {
	r.Note("15,000 such pods in kube-apiserver 1.34, and a typed client-go informer in a process of its own, until it has synced. " +
		"The list is streamed, which is client-go's default. The peak is that of the whole process.")
	informerCase(r, "typed")
}

func dynamicInformerCase(r *measure.Report) {
	r.Note("The same pods in a dynamic informer, which holds them as `Unstructured`.")
	informerCase(r, "dynamic")
}
