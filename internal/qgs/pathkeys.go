package qgs

import (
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
	// publicID matches where well-known services have an id that looks like a key, and is none.
	publicID = lazy.Regexp(`(?i)(?:openaerialmap\.org|/styles/v1/[^/]+|/(?:items|geoserver|datasets?|resources?|collections))/[^/]+` +
		`(?:/\d/[^/]+)?`)
	keyName  = lazy.Regexp(`(?i)^(?:api|app|access|auth|subscription|licen[cs]e)?[-_]?(?:key|token|secret)$`)
	uuid     = lazy.Regexp(`(?i)^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	noKey    = lazy.Regexp(`(?i)[{}]|%7B|\.[a-z]{2,7}$`)
	shiftsOf = lazy.Regexp(`\d[a-zA-Z]|[a-z][A-Z]`)
)

// keysInPath returns the parts of a source's path that seem to be keys.
func keysInPath(source string) (keys []string) {
	const shortestKey = 6
	for _, address := range wholeAddress().FindAllString(source, -1) {
		address = queryStart().Split(escapedSlash().ReplaceAllString(address, "/"), 2)[0]
		_, address, _ = strings.Cut(address, "//")
		// The first part is the host.
		parts := partEnd().Split(publicID().ReplaceAllString(address, ""), -1)
		for i, part := range parts[1:] {
			isNamed := keyName().MatchString(parts[i]) && len(part) >= shortestKey
			if !noKey().MatchString(part) && (isNamed || looksRandom(part)) {
				keys = append(keys, part)
			}
		}
	}
	return keys
}

// looksRandom tells a key from a name such as Ortho2023Summer10cm, which shifts less often between digits, small letters and capitals.
func looksRandom(part string) bool {
	shifts := len(shiftsOf().FindAllString(part, -1))
	return uuid().MatchString(part) || len(part) >= 20 && strings.ContainsAny(part, "0123456789") && shifts >= max(4, len(part)/8)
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
