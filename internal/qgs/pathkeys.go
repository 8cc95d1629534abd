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
	// grouped matches a UUID, and a key that is written as a licence's is.
	grouped     = lazy.Regexp(`^(?:[0-9a-f]{4,}(?:-[0-9a-f]{4,}){3,}|[0-9A-Z]{4,}(?:-[0-9A-Z]{4,}){3,})$`)
	escapedByte = lazy.Regexp(`(?i)%(?:25)?[0-9a-f]{2}`)
	unbroken    = lazy.Regexp(`[0-9a-zA-Z]{10,}`)
	// jumbled matches a letter after a digit, and three capitals that each follow a small letter.
	jumbled         = lazy.Regexp(`\d[a-zA-Z]|(?:[a-z][A-Z].*){3}`)
	capitalisedWord = lazy.Regexp(`[A-Z][a-z]{3,}`)
)

// keysInPath returns the parts of a source's path that seem to be keys.
func keysInPath(source string) (keys []string) {
	const shortestKey = 6
	for _, address := range wholeAddress().FindAllString(source, -1) {
		address = queryStart().Split(escapedSlash().ReplaceAllString(address, "/"), 2)[0]
		_, address, _ = strings.Cut(address, "//")
		// What follows this is the name of an ArcGIS service, which often has an id in it.
		address, _, _ = strings.Cut(address, "/rest/services/")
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
	const shortest, percentInWords = 20, 65
	// The digits of an escape, as in Limites%20administratives, are no part of the name.
	part = escapedByte().ReplaceAllString(part, "_")
	isJumbled := slices.ContainsFunc(unbroken().FindAllString(part, -1), jumbled().MatchString)
	inWords := len(strings.Join(capitalisedWord().FindAllString(part, -1), ""))
	isMostlyWords := 100*inWords >= percentInWords*len(part)
	return len(part) >= shortest && (grouped().MatchString(part) || isJumbled && !isMostlyWords)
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
