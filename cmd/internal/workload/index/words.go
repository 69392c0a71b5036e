package index

import (
	"bufio"
	"io"
	"math"
	"unicode"
	"unicode/utf8"
)

const chunkSize = 64 << 10

var asciiInWord = func() (table [utf8.RuneSelf]bool) {
	for c := range table {
		table[c] = inWord(rune(c))
	}
	return table
}()

// inWord leaves out combining marks, which continue a word but do not start one.
func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// scanWords calls visit for each word of r, which is valid during that call. A
// line ends with LF, CRLF or CR. Memory grows with the longest word, not the file.
func scanWords(r io.Reader, buffer []byte, visit func(word []byte, line uint32)) error {
	scanner := newScanner(r, buffer)
	line, afterCR := uint32(1), false
	for scanner.Scan() {
		text, start := scanner.Bytes(), 0
		for i := 0; i < len(text); {
			c, size := text[i], 1
			var isWord bool
			if c < utf8.RuneSelf {
				isWord = asciiInWord[c]
			} else {
				var r rune
				r, size = utf8.DecodeRune(text[i:])
				isWord = inWord(r) || start < i && unicode.IsMark(r)
			}
			if !isWord {
				if start < i {
					visit(text[start:i], line)
				}
				start = i + size
				if c == '\r' || c == '\n' && !afterCR {
					line++
				}
			}
			i, afterCR = i+size, c == '\r'
		}
		if start < len(text) {
			visit(text[start:], line)
		}
	}
	return scanner.Err()
}

// newScanner reads r in large pieces that cut no word and no rune.
func newScanner(r io.Reader, buffer []byte) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(buffer, math.MaxInt)
	scanner.Split(splitBetweenWords)
	return scanner
}

// splitBetweenWords is a bufio.SplitFunc that gives as much text as it can
// without cutting a word or a rune.
func splitBetweenWords(data []byte, atEOF bool) (advance int, token []byte, err error) {
	end := len(data)
	for !atEOF && end > 0 {
		r, size := utf8.DecodeLastRune(data[:end])
		mayBeCutRune := r == utf8.RuneError && end > len(data)-utf8.UTFMax
		if !inWord(r) && !unicode.IsMark(r) && !mayBeCutRune {
			break
		}
		end -= size
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}
