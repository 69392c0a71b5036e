package offmap_test

import (
	"fmt"

	"github.com/memyard/memyard/offmap"
)

func ExampleBytes() {
	m := offmap.NewBytes(offmap.Options{})
	defer m.Close()

	if err := m.Set([]byte("fr"), []byte("Paris")); err != nil {
		panic(err)
	}
	value, ok := m.Get(nil, []byte("fr"))
	fmt.Println(string(value), ok)
	// Output: Paris true
}

func ExampleMap_Update() {
	counts := offmap.New[uint32, int](offmap.Options{})
	defer counts.Close()

	for _, id := range []uint32{7, 9, 7} {
		if err := counts.Update(id, func(n *int, _ bool) bool { *n++; return true }); err != nil {
			panic(err)
		}
	}
	fmt.Println(counts.Get(7))
	// Output: 2 true
}

func ExampleConcurrent() {
	type user struct {
		Roles  []string
		Visits int
	}
	users := offmap.NewConcurrent[string, user](offmap.Options{})
	defer users.Close()

	if err := users.Set("ada", user{Roles: []string{"admin"}}); err != nil {
		panic(err)
	}
	err := users.Update("ada", func(u *user, found bool) (keep bool) {
		u.Visits++
		return found
	})
	u, _ := users.Get("ada")
	fmt.Println(u, err)
	// Output: {[admin] 1} <nil>
}
