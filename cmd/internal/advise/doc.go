// Package advise is the command "memyard advise". From a Go program's CPU and heap
// profiles it works out what managing memory costs, and which package, if any, would
// lower that.
//
// # Design
//
// The work has four steps, each with a file. Reading (read.go) accepts CPU and heap
// profiles and names any other kind of file, and together.go refuses those that do not belong
// together. Measuring (cpu.go, heap.go) sums the samples
// by cost and by site. Judging (verdict.go, fit.go) applies fixed rules to those sums.
// Printing (report.go) words the result.
//
// A site is the innermost function of the user's own code on a stack, since that is the
// code that they can change. The library function that it called there, if any, says what
// kind of memory it is.
//
// A profile has no types and no lifetimes, so the rules go by stacks, sizes and, last,
// names. Each piece of advice states its evidence, and what the user must check before a
// change that could break the program. The rules prefer plain Go wherever it would do as well.
package advise
