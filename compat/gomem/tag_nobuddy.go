//go:build !enable_buddy || disable_rm

package gomem

const cutsWithBuddy = false
