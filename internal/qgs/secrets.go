package qgs

import (
	"strings"

	"github.com/beevik/etree"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

const (
	secretName = `[\w:-]*(?:password|passwd|pwd|[-_]pass|authcfg|authconfigid|secret|token|authorization|app[-_]?id|` +
		`(?:api|app|access|auth|secret|private|subscription|licen[cs]e)[-_]?key)`
	// parameterValue ends at the next parameter, or at the quote that ends an expression's text.
	parameterValue = `(?:[^&'"\s%|]|'[^&'"\s|),]|%[^2]|%2[^6])+`
)

// The first group of each of these is kept.
var (
	loginInAddress = lazy.Regexp(`(?i)((?::|%3A)(?://|%2F%2F))(?:[^\s/@&"%]|%[^2]|%2[^F])*?(?::|%3A)` +
		`(?:[^\s/@&"%]|%[^2]|%2[^F])*(?:@|%40)`)
	// secretParameter matches one of an address, which may itself be a parameter of a source.
	secretParameter = lazy.Regexp(`(?i)(\?|&|%3F|%26)(?:` + secretName + `|key|sig|signature|username)(?:=|%3D)` + parameterValue)
	secretSetting   = lazy.Regexp(`(?i)(^|[\s;,|:])` + secretName + `=(?:'(?:[^'\\]|\\.)*'|"[^"]*"|[^\s&;,|]+)`)
)

var (
	header = lazy.Regexp(`(?i)http-header:[\w-]+=(?:'(?:[^'\\]|\\.)*'|[^&\s]*)`)
	// connection matches a text that says where data is, and filter the SQL at its end.
	connection  = lazy.Regexp(`(?i)\b(dbname|host|service|url|server|database|user|username)=|://|\b(PG|MySQL|OCI|ODBC|MSSQL):`)
	filter      = lazy.Regexp(`(?s)(\|subset=|\ssql=).*`)
	namesSecret = lazy.Regexp(`(?i)^(?:[\w/ -]*[/ ])?` + secretName + `$`)
)

func withoutSecrets(text string) string {
	if !strings.ContainsAny(text, "=@%") {
		return text
	}
	sql := filter().FindString(text)
	text = strings.TrimSuffix(text, sql)
	text = header().ReplaceAllStringFunc(text, func(h string) string {
		if strings.HasPrefix(strings.ToLower(h), "http-header:referer=") {
			return h
		}
		return ""
	})
	text = secretParameter().ReplaceAllString(loginInAddress().ReplaceAllString(text, "$1"), "$1")
	// In an expression, the same words would compare a field.
	if connection().MatchString(text) {
		text = secretSetting().ReplaceAllString(text, "$1")
	}
	return text + sql
}

// StripSecrets removes passwords, keys and the ids of logins. With keepOnline it leaves those of online layers, and
// otherwise it names the online layers that have lost any.
func (p *Project) StripSecrets(keepOnline bool) (online []string) {
	layers := p.Layers()
	kept := map[slot]bool{}
	isOnline := map[string]bool{}
	var keys []string
	for _, l := range layers {
		isOnline[l.ID] = l.Source.Kind == Online
		kept[child(l.element, "datasource")] = isOnline[l.ID] && keepOnline
		if !isOnline[l.ID] || keepOnline {
			continue
		}
		own := keysInPath(l.Source.Text)
		keys = append(keys, own...)
		if own != nil || withoutSecrets(l.Source.Text) != l.Source.Text {
			online = append(online, l.Name)
		}
	}
	for _, m := range p.mentions() {
		kept[m.source] = isOnline[m.id.get()] && keepOnline
	}
	stripSecrets(p.doc.Root(), kept, keys)
	return online
}

func stripSecrets(root *etree.Element, kept map[slot]bool, keys []string) {
	for _, e := range descendants(root) {
		for _, s := range slots(e) {
			if !kept[s] {
				s.set(withoutKeys(withoutSecrets(s.get()), keys))
			}
		}
		for _, s := range namedSecrets(e) {
			s.set("")
		}
	}
}

// namedSecrets returns the places in e whose names say that they hold a secret.
func namedSecrets(e *etree.Element) (found []slot) {
	// The entries of a pick list are named by a person, and are no settings.
	isChoice := e.Tag == "Option" && e.Parent().Parent() != nil && e.Parent().Parent().SelectAttrValue("name", "") == "map"
	switch {
	case tagOf(e) == "variableNames" && property(e.Parent(), "variableValues") != nil:
		found = secretVariables(e.ChildElements(), property(e.Parent(), "variableValues").ChildElements(), "")
	case e.Tag == "Option" && e.SelectAttrValue("name", "") == "variableNames":
		if values := option(e.Parent(), "variableValues").element; values != nil {
			found = secretVariables(orItself(e), orItself(values), "value")
		}
	case e.Tag == "Option" && !isChoice && namesSecret().MatchString(e.SelectAttrValue("name", "")):
		found = []slot{{element: e, attr: "value"}}
	case namesSecret().MatchString(tagOf(e)):
		found = []slot{{element: e}}
	}
	for _, a := range e.Attr {
		if namesSecret().MatchString(a.Key) {
			found = append(found, slot{element: e, attr: a.FullKey()})
		}
	}
	return found
}

// orItself returns the items of a list of options. QGIS writes a list of one as a plain value.
func orItself(list *etree.Element) []*etree.Element {
	return append(list.ChildElements(), list)
}

func secretVariables(names, values []*etree.Element, attr string) (found []slot) {
	for i, name := range names[:min(len(names), len(values))] {
		if namesSecret().MatchString(slot{element: name, attr: attr}.get()) {
			found = append(found, slot{element: values[i], attr: attr})
		}
	}
	return found
}
