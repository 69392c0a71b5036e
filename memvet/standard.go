package memvet

import (
	"go/constant"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// writers lists the standard library's functions and methods that write to what an operand refers
// to, by package and name. The number is that operand's place, where a receiver counts as the first.
var writers = map[string]map[string]int{
	"slices":          {"Sort": 0, "SortFunc": 0, "SortStableFunc": 0, "Reverse": 0, "Delete": 0, "DeleteFunc": 0, "Compact": 0, "CompactFunc": 0},
	"maps":            {"Copy": 0, "Insert": 0, "DeleteFunc": 0},
	"sort":            {"Sort": 0, "Stable": 0, "Slice": 0, "SliceStable": 0, "Ints": 0, "Strings": 0, "Float64s": 0},
	"container/heap":  {"Init": 0, "Push": 0, "Pop": 0, "Remove": 0, "Fix": 0},
	"encoding/json":   {"Unmarshal": 1, "Decode": 1},
	"encoding/xml":    {"Unmarshal": 1, "Decode": 1, "DecodeElement": 1},
	"encoding/gob":    {"Decode": 1},
	"encoding/binary": {"Read": 2, "Decode": 2, "Encode": 0, "PutUint16": 1, "PutUint32": 1, "PutUint64": 1, "PutVarint": 0, "PutUvarint": 0},
	"encoding/hex":    {"Encode": 0, "Decode": 0},
	"encoding/base32": {"Encode": 1, "Decode": 1},
	"encoding/base64": {"Encode": 1, "Decode": 1},
	"io":              {"Read": 1, "ReadAt": 1, "ReadFull": 1, "ReadAtLeast": 1},
	"os":              {"Read": 1, "ReadAt": 1},
	"bufio":           {"Read": 1},
	"net":             {"Read": 1},
	"crypto/rand":     {"Read": 0},
	"crypto/cipher":   {"XORKeyStream": 1, "CryptBlocks": 1, "Encrypt": 1, "Decrypt": 1},
	"net/http":        {"Set": 0, "Add": 0, "Del": 0}, // of a Header
	"net/url":         {"Set": 0, "Add": 0, "Del": 0}, // of Values
	"sync/atomic": {
		"AddInt32": 0, "AddInt64": 0, "AddUint32": 0, "AddUint64": 0, "StoreInt32": 0, "StoreInt64": 0, "StoreUint32": 0, "StoreUint64": 0,
	},
}

// written returns the operand whose memory c writes to, if c is built in or standard; or else nil.
func (c *call) written() ssa.Value {
	switch c.builtin() {
	case "copy", "clear", "delete":
		return c.operands[0]
	case "append":
		// A frozen slice has no spare capacity, until it is cut short.
		if cut, ok := c.operands[0].(*ssa.Slice); ok && cut.High != nil && cut.Max == nil && !isLength(cut.High) {
			return cut
		}
	}
	if c.callee != nil {
		if i, ok := writers[c.packagePath()][c.callee.Name()]; ok && i < len(c.operands) {
			return c.operands[i]
		}
	}
	return nil
}

func isLength(v ssa.Value) bool {
	c, ok := v.(*ssa.Call)
	return ok && newCall(c).builtin() == "len"
}

// keepsOperands reports whether c stores its other operands in the standard container that is its first.
func (c *call) keepsOperands() bool {
	switch c.packagePath() {
	case "sync", "sync/atomic":
		return c.callee.Signature().Recv() != nil && c.isNamed("Store", "Swap", "LoadOrStore", "Put")
	case "container/list":
		return c.isNamed("PushBack", "PushFront", "InsertBefore", "InsertAfter")
	case "container/heap":
		return c.isNamed("Push")
	}
	return false
}

// emptiesContainer reports whether c may take out what a call that keepsOperands has put in.
func (c *call) emptiesContainer() bool {
	return slices.Contains([]string{"sync", "container/list", "container/heap"}, c.packagePath()) &&
		c.isNamed("Delete", "LoadAndDelete", "Clear", "Remove", "Pop", "Init")
}

// wrapsErrors reports whether c's result keeps the errors among its variadic operands.
func (c *call) wrapsErrors() bool {
	if c.packagePath() == "fmt" && c.isNamed("Errorf") {
		format, ok := c.operands[0].(*ssa.Const)
		return ok && strings.Contains(constant.StringVal(format.Value), "%w")
	}
	return c.packagePath() == "errors" && c.isNamed("Join")
}
