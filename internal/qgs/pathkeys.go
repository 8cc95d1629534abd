package qgs

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// Some services take their key as a part of the path, where it may have no name. So it is told by its looks too.

// keyStandIn shows a crew where a key of its own would go.
const keyStandIn = "KEY"

var (
	// wholeAddress matches all but the scheme. An address may be escaped, as a parameter of a source.
	wholeAddress = lazy.Regexp(`(?i)(?::|%3A)(?://|%2F%2F)[^\s&'"|]*`)
	escapedSlash = lazy.Regexp(`(?i)%2F`)
	queryStart   = lazy.Regexp(`(?i)\?|%3F`)
	partEnd      = lazy.Regexp(`(?i)[/;=]|%3B|%3D`)
	keyName      = lazy.Regexp(`(?i)^(?:x-)?(?:api|app|user|access|auth|subscription|licen[cs]e)?[-_]?(?:key|token|secret|password)$`)
	// catalogue matches the names that are followed by a public id, which looks like a key.
	catalogue = lazy.Regexp(`(?i)^(?:items|geoserver|datasets?|resources?|collections)$`)
	// noKey matches a placeholder, a file's name, and the kinds of ArcGIS service.
	noKey = lazy.Regexp(`(?i)[{}]|%7B|\.[a-z]{2,7}$|Server$`)
)

var (
	uuid             = lazy.Regexp(`(?i)^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	unbroken         = lazy.Regexp(`[0-9a-zA-Z]{10,}`)
	letterAfterDigit = lazy.Regexp(`\d[a-zA-Z]`)
	capitalisedWord  = lazy.Regexp(`[A-Z][a-z]{3,}`)
)

// keysInPath returns the parts of a source's path that seem to be keys.
func keysInPath(source string) (keys []string) {
	const shortestKey = 6
	for _, address := range wholeAddress().FindAllString(source, -1) {
		address = queryStart().Split(escapedSlash().ReplaceAllString(address, "/"), 2)[0]
		_, address, _ = strings.Cut(address, "//")
		// The first part is the host.
		parts := partEnd().Split(address, -1)
		for i, part := range parts[1:] {
			isNamed := keyName().MatchString(parts[i]) && len(part) >= shortestKey
			if !noKey().MatchString(part) && (isNamed || looksRandom(part) && !catalogue().MatchString(parts[i])) {
				keys = append(keys, part)
			}
		}
	}
	return keys
}

// looksRandom tells a key from a name, which is short, or broken up, or mostly words, as Ortho2023Summer10cm is.
func looksRandom(part string) bool {
	isMixed := slices.ContainsFunc(unbroken().FindAllString(part, -1), letterAfterDigit().MatchString)
	inWords := len(strings.Join(capitalisedWord().FindAllString(part, -1), ""))
	return uuid().MatchString(part) || len(part) >= 20 && isMixed && 2*inWords < len(part)
}

// withoutKeys replaces some of those in each address that a text has.
func withoutKeys(text string, keys []string) string {
	for _, key := range keys {
		if strings.Contains(text, key) {
			text = wholeAddress().ReplaceAllStringFunc(text, strings.NewReplacer(key, keyStandIn).Replace)
		}
	}
	return text
}
