package meminfo

// Usage is resident memory in bytes. A figure that the OS does not give is 0.
type Usage struct {
	RSS, PeakRSS int64
}
