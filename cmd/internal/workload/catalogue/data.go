// Package catalogue is a large, long-lived heap of ordinary structs, strings, slices and
// maps: held and looked into by one workload, and served over HTTP by another.
package catalogue

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A Catalogue has products by their SKU.
type Catalogue map[string]*Product

// A Product is what an application developer would write.
type Product struct {
	SKU        string
	Title      string
	Price      int64
	Tags       []string
	Attributes map[string]string
	Brand      *Brand
	Added      time.Time
}

// A Brand is shared by many products.
type Brand struct {
	Name    string
	Country string
}

var (
	colours   = strings.Fields("black white red green blue yellow grey brown")
	materials = strings.Fields("cotton steel oak leather glass wool bamboo ceramic")
	nouns     = strings.Fields("lamp chair jacket kettle backpack shelf blanket speaker")
)

// SKU returns that of the ith product.
func SKU(i int) string { return fmt.Sprintf("SKU-%08d", i) }

// Build returns n products. With isCareful, equal tags are one string and equal attributes one
// map, as a careful loader would arrange. Otherwise each is allocated by itself, as
// a decoder does.
func Build(n int, isCareful bool) Catalogue {
	own := strings.Clone
	if isCareful {
		own = func(s string) string { return s }
	}
	brands, tags := make([]*Brand, 1000), make([]string, 500)
	for i := range brands {
		brands[i] = &Brand{"Brand " + strconv.Itoa(i), "Country " + strconv.Itoa(i%50)}
	}
	for i := range tags {
		tags[i] = "tag-" + strconv.Itoa(i)
	}
	random := workload.Rand(1)
	pick := func(from []string) string { return from[random.Below(len(from))] }
	shared := map[[3]string]map[string]string{}
	attributes := func(colour, material, size string) map[string]string {
		if isCareful {
			if m := shared[[3]string{colour, material, size}]; m != nil {
				return m
			}
		}
		m := map[string]string{own("colour"): own(colour), own("material"): own(material), own("size"): own(size)}
		if isCareful {
			shared[[3]string{colour, material, size}] = m
		}
		return m
	}
	c := make(Catalogue, n)
	for i := range n {
		colour, material := pick(colours), pick(materials)
		p := &Product{
			SKU:        SKU(i),
			Title:      fmt.Sprintf("A sturdy %s %s made of %s, model %d", colour, pick(nouns), material, i),
			Price:      int64(random.Between(100, 100_000)),
			Tags:       []string{own(pick(tags)), own(pick(tags)), own(pick(tags))},
			Attributes: attributes(colour, material, strconv.Itoa(random.Below(60))),
			Brand:      brands[random.Below(len(brands))],
			Added:      time.Unix(1_700_000_000+int64(i), 0).UTC(),
		}
		c[p.SKU] = p
	}
	return c
}

// Lookups reads five fields of the product of each SKU, and returns a checksum.
func (c Catalogue) Lookups(skus []string) (sum int64) {
	for _, sku := range skus {
		p := c[sku]
		sum += p.Price + int64(p.Title[len(p.Title)-1]) + int64(p.Tags[1][4]) + int64(p.Attributes["colour"][0]) + int64(len(p.Brand.Name))
	}
	return sum
}

// RandomSKUs returns count SKUs of a catalogue of n.
func RandomSKUs(n, count int, seed workload.Rand) []string {
	skus := make([]string, count)
	for i := range skus {
		skus[i] = SKU(seed.Below(n))
	}
	return skus
}
