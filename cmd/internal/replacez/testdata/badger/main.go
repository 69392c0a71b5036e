// This program loads keys into stock Badger, streams them, reopens the store and reads
// them back. It prints its peak RSS on Linux.
//
//	badger [-keys N] [-reopen-only] DIR
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"regexp"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/ristretto/v2/z"
)

var (
	keys       = flag.Int("keys", 1_000_000, "how many keys the store has")
	reopenOnly = flag.Bool("reopen-only", false, "check a store that is there already")
)

// key scatters the numbers, so that the tables overlap and compaction has work to do.
func key(i int) []byte {
	return binary.BigEndian.AppendUint64([]byte("example:"), uint64(i)*0x9e3779b97f4a7c15)
}

// value returns 128 bytes that follow from the key and do not compress.
func value(key []byte) []byte {
	random := rand.NewPCG(binary.BigEndian.Uint64(key[8:]), 1)
	v := make([]byte, 0, 128)
	for len(v) < cap(v) {
		v = binary.BigEndian.AppendUint64(v, random.Uint64())
	}
	return v
}

func main() {
	flag.Parse()
	start := time.Now()
	options := badger.DefaultOptions(flag.Arg(0)).WithLoggingLevel(badger.WARNING)
	if !*reopenOnly {
		db, err := badger.Open(options)
		check(err)
		load(db)
		check(db.Close()) // which writes the last table
		db, err = badger.Open(options)
		check(err)
		check(db.Flatten(2))
		stream(db)
		check(db.Close())
	}
	db, err := badger.Open(options)
	check(err)
	readBack(db)
	check(db.Close())

	left := z.NumAllocBytes()
	probe := z.CallocNoRef(1, "probe")
	status, _ := os.ReadFile("/proc/self/status") // other systems have no figure
	fmt.Printf("%d keys are right; manual memory %t, %d bytes left; %.1f s; %s\n",
		*keys, len(probe) > 0, left, time.Since(start).Seconds(), regexp.MustCompile(`VmHWM:.*`).Find(status))
}

func load(db *badger.DB) {
	batch := db.NewWriteBatch()
	for i := range *keys {
		check(batch.Set(key(i), value(key(i))))
	}
	check(batch.Flush())
}

func stream(db *badger.DB) {
	seen := 0
	s := db.NewStream()
	s.Send = func(buffer *z.Buffer) error {
		list, err := badger.BufferToKVList(buffer)
		for _, kv := range list.GetKv() {
			checkValue(kv.Key, kv.Value)
			seen++
		}
		return err
	}
	check(s.Orchestrate(context.Background()))
	if seen != *keys {
		log.Fatalf("the stream had %d keys of %d", seen, *keys)
	}
}

func readBack(db *badger.DB) {
	check(db.View(func(txn *badger.Txn) error {
		for i := range *keys {
			item, err := txn.Get(key(i))
			check(err)
			check(item.Value(func(v []byte) error {
				checkValue(key(i), v)
				return nil
			}))
		}
		return nil
	}))
}

func checkValue(key, got []byte) {
	if !bytes.Equal(got, value(key)) {
		log.Fatalf("key %x has the value %x", key, got)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
