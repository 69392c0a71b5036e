// Package cache stands in for controller-runtime's, which takes minutes to compile.
// .ci/kubernetes runs the same line with the real one.
package cache

type Options struct{ DefaultTransform func(any) (any, error) }
