// Package shapes is a library whose types no user can name.
package shapes

// A Drawing is what a user saves.
type Drawing struct {
	Shapes []Shape
	Note   any
}

// A Shape has an area and corners.
type Shape interface {
	Area() int
	Corners() int
}

type square struct{ side int }

func (s *square) Area() int { return s.side * s.side }

//go:noinline
func (s *square) Corners() int { return 4 }

// No interface has these two, and nothing calls them.
func (s *square) SquaredDiagonal() int { return s.double() * s.side }
func (s *square) double() int          { return 2 * s.side }

// New is the only code that puts a square in an interface.
func New(side int) Drawing { return Drawing{Shapes: []Shape{&square{side}}} }

// CornersOfSquare keeps the type in a program, and one of its methods.
//
//go:noinline
func CornersOfSquare(s Shape) int {
	if s, ok := s.(*square); ok {
		return s.Corners()
	}
	return 0
}

type (
	note  struct{ Color color } // it has no methods, but its part has
	color int
	label struct{ text string }
)

func (color) String() string { return "red" }

func (l label) Shout() string { return l.text + "!" }

// NewNote and NewLabel are the only code that puts those in an interface.
func NewNote() Drawing  { return Drawing{Note: note{}} }
func NewLabel() Drawing { return Drawing{Note: label{"hi"}} }

// IsNote keeps both types in a program, but none of their methods.
//
//go:noinline
func IsNote(v any) bool {
	switch v.(type) {
	case note, label:
		return true
	}
	return false
}
