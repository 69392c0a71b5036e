// Package repocheck holds the tests that are about the repository as a whole.
package repocheck
