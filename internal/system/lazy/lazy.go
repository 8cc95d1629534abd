// Package lazy puts off work that most commands never need.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles the expression at its first call. Compiling all of satchel's at the start
// would cost each command 2 MB. A test in testkit/structure checks that they compile.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
