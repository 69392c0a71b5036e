// Package pods makes the pods of a large Kubernetes cluster from a few real ones.
package pods

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// ExemplarPath returns where the pod lies with which Kubernetes measures itself.
func ExemplarPath() string {
	return filepath.Join(measure.ModuleDir("k8s.io/apiserver@v0.37.4"), "pkg", "storage", "testing", "testdata", "exemplar_pod.yaml")
}

// A Cluster has a quarter of its pods in workloads of 250 replicas, a quarter in those of 30 and
// half in those of 5. The pods of a workload have neighbouring numbers, as they have in a list.
type Cluster struct {
	Size      int
	templates []*corev1.Pod
}

// Read returns a cluster whose workloads take turns with the pods in a file: one in YAML, or many in JSON Lines.
func Read(path string, size int) Cluster {
	text, err := os.ReadFile(path)
	measure.Must(err)
	if filepath.Ext(path) == ".yaml" {
		text, err = yaml.YAMLToJSON(text)
		measure.Must(err)
	}
	c := Cluster{Size: size}
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		pod := new(corev1.Pod)
		measure.Must(decoder.Decode(pod))
		c.templates = append(c.templates, pod)
	}
	return c
}

func (c Cluster) workloadOf(i int) int {
	switch quarter := c.Size / 4; {
	case i < quarter:
		return i / 250
	case i < 2*quarter:
		return c.Size + (i-quarter)/30
	default:
		return 2*c.Size + (i-2*quarter)/5
	}
}

// Pod returns pod i after so many changes, each of which is a restart of its containers.
func (c Cluster) Pod(i, changes int) *corev1.Pod {
	workload := c.workloadOf(i)
	b := builder{Pod: c.templates[workload%len(c.templates)].DeepCopy()}
	b.Kind, b.APIVersion = "Pod", "v1"
	b.seed(workload, 0)
	b.setWorkload(workload)
	b.seed(i, 1)
	b.setPod(i)
	b.seed(i, 2+changes)
	b.setState(i, changes)
	return b.Pod
}

type builder struct {
	*corev1.Pod
	random *rand.Rand
}

func (b *builder) seed(of, stream int) { b.random = rand.New(rand.NewPCG(uint64(of), uint64(stream))) }

func (b *builder) hex(digits int) string {
	var text strings.Builder
	for text.Len() < digits {
		fmt.Fprintf(&text, "%016x", b.random.Uint64())
	}
	return text.String()[:digits]
}

func (b *builder) uid() types.UID {
	return types.UID(strings.Join([]string{b.hex(8), b.hex(4), b.hex(4), b.hex(4), b.hex(12)}, "-"))
}

// rename changes a name also where the managed fields have it as a key.
func (b *builder) rename(name *string, to string) {
	for _, entry := range b.ManagedFields {
		if entry.FieldsV1 != nil && *name != "" {
			entry.FieldsV1.SetRawString(strings.ReplaceAll(entry.FieldsV1.GetRawString(), `\"`+*name+`\"`, `\"`+to+`\"`))
		}
	}
	*name = to
}

func (b *builder) setWorkload(workload int) {
	name, hash := fmt.Sprint("service-", workload), b.hex(10)
	if b.GenerateName = name + "-" + hash + "-"; b.Labels == nil {
		b.Labels = map[string]string{}
	}
	b.Labels["app"], b.Labels["pod-template-hash"] = name, hash
	for i := range b.OwnerReferences {
		b.OwnerReferences[i].Name = name + "-" + hash
		b.rename((*string)(&b.OwnerReferences[i].UID), string(b.uid()))
	}
	first := &b.Spec.Containers[0]
	repository, _, _ := strings.Cut(first.Image, ":")
	first.Image = repository + ":" + b.hex(7)
	first.Env = append(first.Env, corev1.EnvVar{Name: "SERVICE_NAME", Value: name})
	for i := range b.Status.ContainerStatuses {
		if status := &b.Status.ContainerStatuses[i]; status.Name == first.Name {
			status.Image = first.Image
		}
	}
}

func (b *builder) containers() (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{b.Spec.InitContainers, b.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (b *builder) statuses() (all []*corev1.ContainerStatus) {
	for _, list := range [][]corev1.ContainerStatus{b.Status.InitContainerStatuses, b.Status.ContainerStatuses} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (b *builder) setPod(i int) {
	const podsForEachNode = 30
	node := b.random.IntN(20_000 / podsForEachNode)
	b.Name, b.UID, b.Spec.NodeName = fmt.Sprintf("%s%05x", b.GenerateName, i), b.uid(), fmt.Sprint("node-", node)
	b.Status.HostIP = fmt.Sprintf("10.0.%d.%d", node/250, node%250)
	b.rename(&b.Status.PodIP, fmt.Sprintf("10.%d.%d.%d", 64+i>>16, i>>8&255, i&255))
	b.Status.PodIPs = []corev1.PodIP{{IP: b.Status.PodIP}}
	if len(b.Status.HostIPs) > 0 {
		b.Status.HostIPs = []corev1.HostIP{{IP: b.Status.HostIP}}
	}

	token := "kube-api-access-" + b.hex(5)
	renameToken := func(name *string) {
		if strings.HasPrefix(*name, "kube-api-access-") {
			b.rename(name, token)
		}
	}
	for i := range b.Spec.Volumes {
		renameToken(&b.Spec.Volumes[i].Name)
	}
	for _, container := range b.containers() {
		for i := range container.VolumeMounts {
			renameToken(&container.VolumeMounts[i].Name)
		}
	}
	for _, status := range b.statuses() {
		for i := range status.VolumeMounts {
			renameToken(&status.VolumeMounts[i].Name)
		}
	}
}

func (b *builder) setState(i, changes int) {
	b.ResourceVersion = fmt.Sprint(1_000_000*(changes+1) + i)
	created := time.Unix(1_700_000_000+int64(i)*37, 0)
	soon := func() metav1.Time {
		return metav1.NewTime(created.Add(time.Duration(changes*1_000_000+b.random.IntN(30)) * time.Second))
	}
	b.CreationTimestamp, b.Status.StartTime = metav1.NewTime(created), new(metav1.NewTime(created))
	for i := range b.ManagedFields {
		b.ManagedFields[i].Time = new(soon())
	}
	for i := range b.Status.Conditions {
		b.Status.Conditions[i].LastTransitionTime = soon()
	}
	for _, status := range b.statuses() {
		status.ContainerID, status.RestartCount = "containerd://"+b.hex(64), status.RestartCount+int32(changes)
		for _, state := range []*corev1.ContainerState{&status.State, &status.LastTerminationState} {
			if state.Running != nil {
				state.Running.StartedAt = soon()
			}
			if ended := state.Terminated; ended != nil {
				ended.StartedAt, ended.FinishedAt, ended.ContainerID = soon(), soon(), "containerd://"+b.hex(64)
			}
		}
	}
}
