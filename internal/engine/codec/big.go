package codec

import (
	"encoding/binary"
	"math"
	"math/big"
	"sync"
)

// appendInteger writes twice the length of the magnitude, plus one if x is negative,
// and then the magnitude with its high byte first.
func appendInteger(dst []byte, x *big.Int) []byte {
	size := (x.BitLen() + 7) / 8
	head := uint64(size) << 1
	if x.Sign() < 0 {
		head++
	}
	dst, magnitude := extend(binary.AppendUvarint(dst, head), size)
	x.FillBytes(magnitude)
	return dst
}

func (r *fieldReader) integer(x *big.Int) {
	head := r.number(math.MaxUint64)
	if x.SetBytes(r.take(head >> 1)); head&1 != 0 {
		x.Neg(x)
	}
}

func appendBigInt(dst []byte, x big.Int) []byte { return appendInteger(dst, &x) }

func readBigInt(src []byte) (x big.Int, n int, err error) {
	r := fieldReader{src: src}
	r.integer(&x)
	return result(&r, x)
}

// appendBigRat writes zero for the denominator of a whole number, because Denom may
// allocate for one.
func appendBigRat(dst []byte, x big.Rat) []byte {
	if dst = appendInteger(dst, x.Num()); x.IsInt() {
		return append(dst, 0)
	}
	return appendInteger(dst, x.Denom())
}

func readBigRat(src []byte) (x big.Rat, n int, err error) {
	r := fieldReader{src: src}
	var numerator, denominator big.Int
	r.integer(&numerator)
	r.integer(&denominator)
	switch {
	case denominator.Sign() != 0:
		x.SetFrac(&numerator, &denominator)
	case numerator.Sign() != 0:
		x.SetInt(&numerator)
	}
	return result(&r, x)
}

// The forms of a big.Float.
const (
	floatZero = iota
	floatFinite
	floatInfinite
)

type floatScratch struct {
	fraction big.Float
	mantissa big.Int
}

var floatScratches = sync.Pool{New: func() any { return new(floatScratch) }}

func appendBigFloat(dst []byte, x big.Float) []byte {
	dst = binary.AppendUvarint(dst, uint64(x.Prec()))
	dst = appendBool(append(dst, byte(x.Mode())), x.Signbit())
	switch {
	case x.IsInf():
		return append(dst, floatInfinite)
	case x.Sign() == 0:
		return append(dst, floatZero)
	}
	s := floatScratches.Get().(*floatScratch)
	defer floatScratches.Put(s)
	exponent := x.MantExp(&s.fraction)
	s.fraction.SetMantExp(s.fraction.Abs(&s.fraction), int(x.MinPrec())).Int(&s.mantissa)
	return appendInteger(binary.AppendVarint(append(dst, floatFinite), int64(exponent)), &s.mantissa)
}

func readBigFloat(src []byte) (x big.Float, n int, err error) {
	r := fieldReader{src: src}
	precision, mode, negative := r.number(big.MaxPrec), r.number(uint64(big.ToPositiveInf)), r.flag()
	switch r.number(floatInfinite) {
	case floatInfinite:
		x.SetInf(false)
	case floatFinite:
		var mantissa big.Int
		exponent := r.signed()
		r.integer(&mantissa)
		r.require(mantissa.Sign() > 0 && uint64(mantissa.BitLen()) <= precision)
		x.SetInt(&mantissa).MantExp(&x)
		x.SetMantExp(&x, exponent)
	}
	if x.SetPrec(uint(precision)).SetMode(big.RoundingMode(mode)); negative {
		x.Neg(&x)
	}
	return result(&r, x)
}
