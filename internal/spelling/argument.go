package spelling

import (
	"runtime"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

var plainArgument = lazy.Regexp(`^[\pL\pN_./:-]+$`)

// Argument returns a text as a person would type it for this system's shell.
func Argument(text string) string {
	switch {
	case plainArgument().MatchString(text):
		return text
	case runtime.GOOS == "windows":
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
