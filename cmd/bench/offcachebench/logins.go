package offcachebench

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/offcache"
)

const (
	loginCount = 1_000_000
	hotLogins  = 1000
	tokenSize  = 36

	typed     = "offcache.Typed"
	otterSide = "otter"
)

type login struct {
	User, Email, Address string
	Roles                []string
	Since                time.Time
	ID                   int64
}

var roles = [...]string{"reader", "editor", "billing", "support"}

func loginOf(id int) login {
	return login{
		User: fmt.Sprintf("user-%07d", id), Email: fmt.Sprintf("user-%07d@example.com", id),
		Address: fmt.Sprintf("10.%d.%d.%d", id>>16, id>>8&255, id&255),
		Roles:   []string{roles[id%4], roles[id/4%4]}, Since: time.Unix(1_700_000_000+int64(id), 0), ID: int64(id),
	}
}

// tokenOf writes the key of a login into buffer, and returns a view of it.
func tokenOf(buffer *[tokenSize]byte, id int) string {
	var raw [tokenSize / 2]byte
	binary.LittleEndian.PutUint64(raw[:], uint64(id)*0x9e3779b97f4a7c15)
	binary.LittleEndian.PutUint64(raw[8:], uint64(id))
	hex.Encode(buffer[:], raw[:])
	return xunsafe.String(buffer[:])
}

// A loginCache is one side. Its hit reads a string and an element of the slice.
type loginCache struct {
	set           func(token string, l login)
	hit           func(token string) (id int64, sum byte)
	hitMany       func(tokens []string, found func(i int, l login))
	save, restore func(path string) error
	close         func()
}

func (l *login) read() (id int64, sum byte) { return l.ID, l.Email[len(l.Email)-1] + l.Roles[1][0] }

func openLogins(side string) loginCache {
	if side == otterSide {
		c := otter.Must(&otter.Options[string, login]{MaximumSize: 2 * loginCount})
		return loginCache{
			set: func(token string, l login) { c.Set(token, l) },
			hit: func(token string) (int64, byte) { l, _ := c.GetIfPresent(token); return l.read() },
			hitMany: func(tokens []string, found func(int, login)) {
				for i, token := range tokens {
					if l, ok := c.GetIfPresent(token); ok {
						found(i, l)
					}
				}
			},
			save:    func(path string) error { return otter.SaveCacheToFile(c, path) },
			restore: func(path string) error { return otter.LoadCacheFromFile(c, path) },
			close:   func() { c.StopAllGoroutines() },
		}
	}
	c, err := offcache.NewTyped[string, login](offcache.Options{MaxBytes: 512 << 20})
	measure.Must(err)
	return loginCache{
		set:     func(token string, l login) { measure.Must(c.Set(token, l)) },
		hit:     func(token string) (int64, byte) { l, _ := c.Get(token); return l.read() },
		hitMany: c.GetMany, save: c.Save, restore: c.Restore, close: func() { measure.Must(c.Close()) },
	}
}

func logins(r *measure.Report) {
	r.Note("1,000,000 entries without lifetimes, under a limit that holds them all. The key is a string of 36 B, and the value a struct of three strings, " +
		"a slice of two strings, a `time.Time` and a number. A hit reads a string and an element of the slice, on one goroutine: " +
		"of any entry, or of 1,000 hot ones. A batch is 256 keys, read by `GetMany` or by a loop. " +
		"otter (v2.4.0) returns a value that shares its strings with the cache, and offcache a deep copy. " +
		"RSS is that of the process once its garbage has gone back to the OS. Each side restores in a fresh process.")
	dir, err := os.MkdirTemp("", "logins")
	measure.Must(err)
	defer os.RemoveAll(dir)
	s := r.Interleave([]string{otterSide, typed}, func(side string) measure.Values {
		path := filepath.Join(dir, side)
		v := r.Child("logins", side, path)
		v["restore"] = r.Child("restore-logins", side, path)["restore"]
		return v
	})
	r.Show([]measure.Column{
		s.Column("RSS (MiB)", "rss"), s.Column("A collection (ms)", "collection"), s.Column("A random hit (ns)", "random"), s.Column(batchedTitle, "many"),
		s.Column("A hot hit (ns)", "hot"), s.Column("Save (ms)", "save"), s.Column("Restore (ms)", "restore"),
	}, measure.Over(typed, otterSide))
}

// checkedHit panics unless the cache has the right login under token.
func (c loginCache) checkedHit(token string, id int) {
	got, sum := c.hit(token)
	checkLogin(id, got, sum)
}

func checkLogin(id int, got int64, sum byte) {
	if got != int64(id) || sum != 'm'+roles[id/4%4][0] {
		panic(fmt.Errorf("login %d is wrong", id))
	}
}

func (c loginCache) hitBatches(hits int) {
	var random workload.Rand
	var ids [batchSize]int
	var buffers [batchSize][tokenSize]byte
	tokens, missing := make([]string, batchSize), hits
	for range hits / batchSize {
		for i := range tokens {
			ids[i] = random.Below(loginCount)
			tokens[i] = tokenOf(&buffers[i], ids[i])
		}
		c.hitMany(tokens, func(i int, l login) {
			got, sum := l.read()
			checkLogin(ids[i], got, sum)
			missing--
		})
	}
	if missing != 0 {
		panic(fmt.Errorf("%d logins are missing", missing))
	}
}

func loginsChild(args []string) measure.Values {
	c := openLogins(args[0])
	defer c.close()
	for id := range loginCount {
		c.set(tokenOf(new([tokenSize]byte), id), loginOf(id))
	}
	v := measure.Values{"rss": entries.SettledRSS() / (1 << 20)}
	v["collection"] = entries.CollectionMillis()

	var random workload.Rand
	var buffer [tokenSize]byte
	v["random"] = measure.NanosPerOp(loginCount, func(hits int) {
		for range hits {
			id := random.Below(loginCount)
			c.checkedHit(tokenOf(&buffer, id), id)
		}
	})
	v["many"] = measure.NanosPerOp(batchedReads/2, c.hitBatches)
	const spacing = loginCount/hotLogins - 1
	var hot [hotLogins]string
	for i := range hot {
		hot[i] = tokenOf(new([tokenSize]byte), i*spacing)
	}
	v["hot"] = measure.NanosPerOp(2*loginCount, func(hits int) {
		for range hits {
			i := random.Below(hotLogins)
			c.checkedHit(hot[i], i*spacing)
		}
	})
	v["save"] = measure.NanosPerOp(1e6, func(int) { measure.Must(c.save(args[1])) })
	return v
}

func restoreLoginsChild(args []string) measure.Values {
	c := openLogins(args[0])
	defer c.close()
	millis := measure.NanosPerOp(1e6, func(int) { measure.Must(c.restore(args[1])) })
	measure.Must(os.Remove(args[1]))
	var buffer [tokenSize]byte
	for id := range loginCount {
		c.checkedHit(tokenOf(&buffer, id), id)
	}
	return measure.Values{"restore": millis}
}
