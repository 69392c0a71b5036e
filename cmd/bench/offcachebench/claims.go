package offcachebench

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/bench/entries"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/offcache"
)

const (
	throughJSON = "offcache.Typed with a JSON codec"
	goMap       = "Go map"
)

type claimedLogin struct {
	login
	Claims map[string]any
}

// claimedLoginOf has constant keys, which a Go map then shares among all entries.
func claimedLoginOf(id int) claimedLogin {
	return claimedLogin{loginOf(id), map[string]any{
		"sub": fmt.Sprintf("%012d", id), "iss": strings.Clone("https://id.example.com"), "exp": 1_800_000_000 + int64(id),
		"admin": id%16 == 0, "score": float64(id) / 8,
	}}
}

type jsonCodec struct{}

func (jsonCodec) Append(dst []byte, v claimedLogin) ([]byte, error) {
	text, err := json.Marshal(v)
	return append(dst, text...), err
}

func (jsonCodec) Decode(src []byte) (v claimedLogin, err error) {
	err = json.Unmarshal(src, &v)
	return v, err
}

func claims(r *measure.Report) {
	r.Note("The 1,000,000 logins, each also with a `map[string]any` of five claims: two strings, an `int64`, a `bool` and a `float64`. " +
		"A hit reads a claim too. The Go map has no lock, and returns a value that shares all with its entry. " +
		"RSS is that of the process once its garbage has gone back to the OS.")
	r.OnBothToolchains(goMap)
	s := r.Interleave([]string{goMap, throughJSON, typed}, func(side string) measure.Values { return r.Child("claims", side) })
	r.Show([]measure.Column{s.Column("RSS (MiB)", "rss"), s.Column("A random hit (ns)", "hit")}, measure.Over(typed, goMap), measure.Over(typed, throughJSON))
}

func claimsChild(args []string) measure.Values {
	var codec memyard.Codec[claimedLogin]
	if args[0] == throughJSON {
		codec = jsonCodec{}
	}
	c, err := offcache.NewTypedWithCodec[string](offcache.Options{MaxBytes: 1 << 30}, codec)
	measure.Must(err)
	defer c.Close()
	set, get := c.Set, c.Get
	if args[0] == goMap {
		m := map[string]claimedLogin{}
		set = func(token string, l claimedLogin) error { m[token] = l; return nil }
		get = func(token string) (l claimedLogin, ok bool) { l, ok = m[token]; return l, ok }
	}
	for id := range loginCount {
		measure.Must(set(tokenOf(new([tokenSize]byte), id), claimedLoginOf(id)))
	}
	v := measure.Values{"rss": entries.SettledRSS() / (1 << 20)}
	var random workload.Rand
	var buffer [tokenSize]byte
	v["hit"] = measure.NanosPerOp(loginCount/5, func(hits int) {
		for range hits {
			id := random.Below(loginCount)
			l, _ := get(tokenOf(&buffer, id))
			got, sum := l.read()
			if checkLogin(id, got, sum); l.Claims["score"] != float64(id)/8 {
				panic(fmt.Errorf("login %d has wrong claims", id))
			}
		}
	})
	return v
}
