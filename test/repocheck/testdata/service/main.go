// This module stands for a user's, in which the manual's commands are run.
package main

func main() {}
