package codec

import (
	"testing"
	"time"
)

type login struct {
	User, Email, Agent string
	Roles              []string
	Expires            time.Time
	Visits             int64
}

var aLogin = login{"user-1234567", "user-1234567@example.com", "Mozilla/5.0 (X11; Linux x86_64)", []string{"reader", "writer"}, time.Unix(1.8e9, 5), 42}

func BenchmarkAppend(b *testing.B) {
	c, dst := valuesOf[login](), make([]byte, 0, 256)
	for b.Loop() {
		_, _ = c.Append(dst, &aLogin, noLimit)
	}
}

func BenchmarkDecode(b *testing.B) {
	c, src := valuesOf[login](), encode(aLogin)
	for b.Loop() {
		_, _ = c.Decode(src)
	}
}

// BenchmarkAppendPointers is a value that is watched for sharing, and has none.
func BenchmarkAppendPointers(b *testing.B) {
	logins := make([]*login, 100)
	for i := range logins {
		logins[i] = new(roundTrip(aLogin))
	}
	c, dst := valuesOf[[]*login](), make([]byte, 0, 1<<16)
	for b.Loop() {
		_, _ = c.Append(dst, &logins, noLimit)
	}
}

func BenchmarkFromFile(b *testing.B) {
	c, src := valuesOf[login](), encode(aLogin)
	for b.Loop() {
		_, _ = c.FromFile(nil, src, nil)
	}
}

type tenantKey struct {
	Tenant uint32
	Name   string
}

func BenchmarkEncodeKey(b *testing.B) {
	c, key := must(NewKeys[tenantKey]()), tenantKey{7, "user-1234567"}
	var scratch [64]byte
	for b.Loop() {
		_, _ = c.Encode(scratch[:0], &key)
	}
}

var (
	keptText  []byte
	keptRoles []string
)

// BenchmarkDecodeFloor makes the two allocations that BenchmarkDecode needs, and no more.
func BenchmarkDecodeFloor(b *testing.B) {
	src := encode(aLogin)
	for b.Loop() {
		keptText, keptRoles = clone(src, nil), make([]string, len(aLogin.Roles))
	}
}
