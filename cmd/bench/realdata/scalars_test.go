package realdata

import (
	"fmt"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/google/uuid"
	"github.com/shopspring/decimal"
)

func TestDecimal(t *testing.T) {
	library[[]decimal.Decimal]{
		build: func() []decimal.Decimal {
			prices := []decimal.Decimal{{}, decimal.Zero, decimal.RequireFromString("123456789012345678901234567890.25")}
			for i := range int64(200) {
				prices = append(prices, decimal.New(i%50, -2))
			}
			return prices
		},
		ask: func(prices []decimal.Decimal) string {
			return fmt.Sprintln(decimal.Sum(prices[0], prices...), prices[2].Mul(prices[9]).Round(1), prices[0].Equal(prices[1]), prices)
		},
		answerHas: "123456789012345678901234567939.25",
	}.check(t)
}

func TestUUID(t *testing.T) {
	idOf := func(word string) uuid.UUID { return uuid.NewSHA1(uuid.NameSpaceOID, []byte(word)) }
	library[map[uuid.UUID]string]{
		build: func() map[uuid.UUID]string {
			names := map[uuid.UUID]string{}
			for _, word := range words(100) {
				names[idOf(word)] = word
			}
			return names
		},
		ask:       func(names map[uuid.UUID]string) string { return fmt.Sprintln("found", names[idOf("birch8")], names) },
		answerHas: "found birch8",
	}.check(t)
}

func TestSemver(t *testing.T) {
	type releases struct {
		Versions []*semver.Version
		Wanted   *semver.Constraints
	}
	library[releases]{
		build: func() releases {
			r := releases{Wanted: must(semver.NewConstraint(">=1.2.0-0, <2.0.0-0 || ^3.1"))}
			for i := range 60 {
				r.Versions = append(r.Versions, semver.MustParse(fmt.Sprintf("%d.%d.0%s", i%4, i%5, []string{"", "-rc.1", "+linux"}[i%3])))
			}
			return r
		},
		ask: func(r releases) string {
			var matches []string
			for _, v := range r.Versions {
				if r.Wanted.Check(v) {
					matches = append(matches, fmt.Sprint(v, v.Compare(r.Versions[13]), v.IncMinor()))
				}
			}
			return fmt.Sprintln(r.Wanted, matches)
		},
		answerHas: "1.3.0-rc.1 0",
	}.check(t)
}
