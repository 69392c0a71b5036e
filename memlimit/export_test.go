package memlimit

import "testing"

// FakeContainer stands in for the control group until the test ends.
func FakeContainer(t *testing.T, limit func() (int64, bool)) {
	original := containerLimit
	t.Cleanup(func() { containerLimit = original })
	containerLimit = limit
}
