package spelling

import "github.com/satchel-sync/satchel/internal/system/lazy"

// clauseWithCommand matches a part of a message that says what to type.
var clauseWithCommand = lazy.Regexp("; [^;\n]*(`satchel | --[a-z])[^;\n]*")

// WithoutCommands returns a message without its advice for a terminal.
func WithoutCommands(text string) string { return clauseWithCommand().ReplaceAllString(text, "") }
