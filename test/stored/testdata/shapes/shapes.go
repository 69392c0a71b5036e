// Package shapes is a library whose types no user can name.
package shapes

// A Drawing is what a user saves.
type Drawing struct{ Shapes []Shape }

// A Shape has an area.
type Shape interface{ Area() int }

type square struct{ side int }

func (s *square) Area() int { return s.side * s.side }

// New is the only code that puts a square in an interface.
func New(side int) Drawing { return Drawing{[]Shape{&square{side}}} }

// IsSquare keeps the type in a program, but none of its methods.
//
//go:noinline
func IsSquare(s Shape) bool {
	_, ok := s.(*square)
	return ok
}
