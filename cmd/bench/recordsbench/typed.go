package recordsbench

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"
	"unsafe"

	"github.com/lanrat/extsort"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/records"
)

const (
	paymentCount = 5_000_000
	typedLimit   = 32 << 20
	typedWorkers = 2
	typedSide    = "records.TypedSorter"
	extsortSide  = "extsort"
)

type payment struct {
	ID      uint64
	Account string
	At      time.Time
	Cents   int64
}

// payments gives the input. The account names are made beforehand, and shared.
func payments() iter.Seq[payment] {
	const accounts, nameSize, start, year = 100_000, 12, 1_700_000_000, 365 * 24 * 3600
	rng, names := workload.Rand(1), make([]byte, 0, accounts*nameSize)
	for range accounts {
		names = fmt.Appendf(names, "acct-%07d", rng.Uint64()%1e7)
	}
	all := string(names)
	return func(yield func(payment) bool) {
		for id := range uint64(paymentCount) {
			x, y := rng.Uint64(), rng.Uint64()
			at := time.Unix(start+int64(y>>32%year), int64(uint32(y)%1e9)).UTC()
			if !yield(payment{id, all[x%accounts*nameSize:][:nameSize], at, int64(x>>44) - 1<<19}) {
				return
			}
		}
	}
}

// paymentKey and comparePayments give the same order: by account, then newest first.
func paymentKey(key []byte, p payment) []byte {
	key = records.AppendString(key, p.Account, records.Ascending)
	return records.AppendTime(key, p.At, records.Descending)
}

func comparePayments(x, y payment) int {
	if order := cmp.Compare(x.Account, y.Account); order != 0 {
		return order
	}
	return y.At.Compare(x.At)
}

const paymentHeader = 3 * 8

func encodePayment(p payment) ([]byte, error) {
	b := make([]byte, paymentHeader, paymentHeader+len(p.Account))
	binary.LittleEndian.PutUint64(b, p.ID)
	binary.LittleEndian.PutUint64(b[8:], uint64(p.At.UnixNano()))
	binary.LittleEndian.PutUint64(b[16:], uint64(p.Cents))
	return append(b, p.Account...), nil
}

func decodePayment(b []byte) (payment, error) {
	if len(b) < paymentHeader {
		return payment{}, errors.New("a payment is cut short")
	}
	return payment{
		ID:      binary.LittleEndian.Uint64(b),
		At:      time.Unix(0, int64(binary.LittleEndian.Uint64(b[8:]))).UTC(),
		Cents:   int64(binary.LittleEndian.Uint64(b[16:])),
		Account: string(b[paymentHeader:]),
	}, nil
}

func sortTyped(input iter.Seq[payment], out func(payment)) {
	sorter, err := records.NewTypedSorter(
		records.Options{MemoryLimit: typedLimit, Workers: typedWorkers}, records.TypedOrder[payment]{Key: paymentKey})
	measure.Must(err)
	defer sorter.Close()
	for p := range input {
		measure.Must(sorter.Append(p))
	}
	for p, err := range sorter.Sorted(context.Background()) {
		measure.Must(err)
		out(p)
	}
}

// extsort has no limit in bytes. It holds a chunk of structs while filling it, one in
// its queue, one for each worker and one while writing it.
const extsortChunk = typedLimit / (typedWorkers + 3) / int(unsafe.Sizeof(payment{}))

func sortWithExtsort(input iter.Seq[payment], out func(payment)) {
	config := extsort.DefaultConfig()
	config.ChunkSize, config.NumWorkers = extsortChunk, typedWorkers
	in := make(chan payment, config.SortedChanBuffSize)
	go func() {
		defer close(in)
		for p := range input {
			in <- p
		}
	}()
	sorter, sorted, errs := extsort.Generic(in, decodePayment, encodePayment, comparePayments, config)
	sorter.Sort(context.Background())
	for p := range sorted {
		out(p)
	}
	measure.Must(<-errs)
}

const digestValue = "digest"

func typedChild(args []string) measure.Values {
	sort := sortTyped
	if args[0] == extsortSide {
		sort = sortWithExtsort
	}
	var (
		previous payment
		count    int
		digest   uint64 // ignores the order, since extsort is not stable
	)
	input, start := payments(), time.Now()
	sort(input, func(p payment) {
		if comparePayments(previous, p) > 0 {
			panic("payment " + strconv.Itoa(count) + " is out of order")
		}
		previous, count = p, count+1
		digest += (2*p.ID + 1) * (uint64(p.Cents) + uint64(p.At.UnixNano()) + uint64(p.Account[len(p.Account)-1]))
	})
	elapsed := time.Since(start)
	if count != paymentCount {
		panic(fmt.Errorf("%d payments came out", count))
	}
	return measure.Values{
		measure.Millis: elapsed.Seconds() * 1e3, measure.PeakRSSMiB: measure.MiB(meminfo.Read().PeakRSS),
		digestValue: float64(digest >> 12), // as many bits as a float holds
	}
}

func typed(r *measure.Report) {
	r.Note("Sort 5,000,000 structs of two numbers, a string of 12 B and a `time.Time` by the string and then the time, "+
		"within 32 MiB and with two workers. The `TypedSorter` derives its codec. "+
		"lanrat/extsort gets a codec and a comparator written for the struct, and chunks of %d structs, so that the five it "+
		"holds at once fit the limit. The times include making the structs and checking the result.", extsortChunk)
	var agreed float64
	s := r.Interleave([]string{extsortSide, typedSide}, func(side string) measure.Values {
		values := r.Child("typed", side)
		if agreed != 0 && agreed != values[digestValue] {
			panic(side + " gave other payments than the run before it")
		}
		agreed = values[digestValue]
		return values
	})
	r.Show([]measure.Column{s.Time(), s.PeakRSS()}, measure.Over(typedSide, extsortSide))
}
