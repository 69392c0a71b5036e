package offcache_test

import (
	"context"
	"fmt"
	"time"

	"github.com/memyard/memyard/offcache"
)

func Example() {
	c, err := offcache.New(offcache.Options{
		MaxBytes: 64 << 20,
		OnEvict:  func(key, _ []byte, why offcache.Reason) { fmt.Println(string(key), why) },
	})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	if err := c.SetWithTTL([]byte("token"), []byte("abc"), time.Hour); err != nil {
		panic(err)
	}
	value, ok := c.Get(nil, []byte("token"))
	fmt.Println(string(value), ok)
	c.Delete([]byte("token"))
	// Output:
	// abc true
	// token deleted
}

func ExampleTyped() {
	type user struct {
		Name   string
		Visits int
	}
	users, err := offcache.NewTyped[int, user](offcache.Options{MaxBytes: 64 << 20, DefaultTTL: time.Hour})
	if err != nil {
		panic(err)
	}
	defer users.Close()

	fmt.Println(users.GetOrLoad(context.Background(), 7, func(context.Context, int) (user, time.Duration, error) {
		return user{Name: "Ann"}, 0, nil
	}))
	fmt.Println(users.Update(7, func(u *user, found bool) bool {
		u.Visits++
		return found
	}))
	fmt.Println(users.Get(7))
	// Output:
	// {Ann 0} <nil>
	// <nil>
	// {Ann 1} true
}
