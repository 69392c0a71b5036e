// Package stored checks, from outside, what the typed containers and package frozen store and save.
package stored
