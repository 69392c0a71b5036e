package catalogue

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// ClientCommand is the first argument with which the server starts its own program as
// the client. It is not for users.
const ClientCommand = "catalogue-client"

const (
	connections    = 16
	skusPerRequest = 20
)

type clientOutcome struct {
	Took, P50, P99 time.Duration
	Checksum       int64
}

// RunClient takes the arguments after ClientCommand: the server's address, its number
// of products and the number of requests. It shares the cores with the server, so it
// prepares its requests beforehand and only sums the answers.
func RunClient(args []string, out io.Writer) error {
	if len(args) != 3 {
		return errors.New("the client takes an address and two numbers")
	}
	products, err1 := strconv.Atoi(args[1])
	requests, err2 := strconv.Atoi(args[2])
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	clients := make([]client, connections)
	for i := range clients {
		clients[i].prepare(products, requests/connections, workload.Rand(i))
	}
	var running sync.WaitGroup
	start := time.Now()
	for i := range clients {
		running.Go(func() { clients[i].err = clients[i].run(args[0]) })
	}
	running.Wait()
	outcome := clientOutcome{Took: time.Since(start)}
	var latencies []time.Duration
	for _, c := range clients {
		if c.err != nil {
			return c.err
		}
		latencies, outcome.Checksum = append(latencies, c.latencies...), outcome.Checksum+int64(c.checksum)
	}
	slices.Sort(latencies)
	outcome.P50, outcome.P99 = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
	return json.NewEncoder(out).Encode(outcome)
}

// A client is one connection.
type client struct {
	requests  [][]byte
	latencies []time.Duration
	checksum  uint32
	err       error
}

func (c *client) prepare(products, requests int, seed workload.Rand) {
	for skus := range slices.Chunk(RandomSKUs(products, requests*skusPerRequest, workload.Rand(seed.Uint64())), skusPerRequest) {
		body, _ := json.Marshal(skus) // strings always can be
		c.requests = append(c.requests, fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
	}
}

func (c *client) run(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	answers, sum, buffer := bufio.NewReaderSize(conn, 16<<10), crc32.NewIEEE(), make([]byte, 16<<10)
	for _, request := range c.requests {
		start := time.Now()
		if _, err := conn.Write(request); err != nil {
			return err
		}
		answer, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		if _, err := io.CopyBuffer(sum, answer.Body, buffer); err != nil || answer.StatusCode != http.StatusOK {
			return errors.Join(fmt.Errorf("reading an answer with the status %s", answer.Status), err)
		}
		c.latencies = append(c.latencies, time.Since(start))
	}
	c.checksum = sum.Sum32()
	return nil
}
