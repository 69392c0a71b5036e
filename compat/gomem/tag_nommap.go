//go:build !enable_mmap || disable_rm

package gomem

const mapsSlabs = false
