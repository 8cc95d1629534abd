package qgs

import (
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// Some services take their key as a part of the path, where it may have no name. So it is told by its looks too.

// keyStandIn shows a crew where a key of its own would go.
const keyStandIn = "KEY"

var (
	// addressPath has as its group all from the host's end to the address's. An address may be escaped, as a parameter of a source.
	addressPath = lazy.Regexp(`(?i)(?::|%3A)(?://|%2F%2F)[^\s&'"|]*?((?:/|%2F)[^\s&'"|]*)`)
	queryStart  = lazy.Regexp(`(?i)\?|%3F`)
	partEnd     = lazy.Regexp(`(?i)[/;=]|%2F|%3B|%3D`)
	// randomPart matches a UUID, or a long word. The word is taken for a key if it has a letter after a digit.
	randomPart       = lazy.Regexp(`(?i)^(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]{20,})$`)
	letterAfterDigit = lazy.Regexp(`(?i)\d[a-z-]`)
	namedPart        = lazy.Regexp(`^[\w.~-]{8,}$`)
)

// keysInPath returns the parts of a source's path that seem to be keys.
func keysInPath(source string) (keys []string) {
	for _, address := range addressPath().FindAllStringSubmatch(source, -1) {
		path := queryStart().Split(address[1], 2)[0]
		parts := partEnd().Split(path, -1)
		for i, part := range parts[1:] {
			follows := parts[i]
			isNamed := strings.EqualFold(follows, "key") || namesSecret().MatchString(follows)
			isRandom := randomPart().MatchString(part) && letterAfterDigit().MatchString(part)
			if isRandom || isNamed && namedPart().MatchString(part) && strings.ContainsAny(part, "0123456789") {
				keys = append(keys, part)
			}
		}
	}
	return keys
}

// withoutKeys replaces some of those, if a text has an address.
func withoutKeys(text string, keys []string) string {
	for _, key := range keys {
		if strings.Contains(text, key) && addressPath().MatchString(text) {
			text = strings.ReplaceAll(text, key, keyStandIn)
		}
	}
	return text
}
