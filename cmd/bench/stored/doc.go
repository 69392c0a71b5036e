// Package stored checks that values of real libraries can be stored and saved, and that another
// program can load them.
package stored
