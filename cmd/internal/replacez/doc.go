// Package replacez is the command "memyard replace-z". It puts the memory part of
// ristretto's z on package compat/z, for a whole program, so that Badger runs on
// memyard unchanged.
//
// # Design
//
// Changing an import cannot do that, because Badger needs the rest of z and has z's
// types in its API. So the user's ristretto is copied into their repository, the memory
// part of the copy gives way to aliases and forwarders, and a replace directive points
// at the copy.
//
// The directive names one version. After an upgrade of ristretto it no longer applies,
// and the program gets the stock code of the version that go.mod states. A directive
// for every version would go on building the old code without a word.
//
// The go command does all the reading and writing of go.mod and go.work. A journal
// records how to take back each change, and a run that fails takes back all of them.
package replacez
