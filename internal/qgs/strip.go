package qgs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// urlActions are the types of action that only open or call an address. The others run Python or a command.
var urlActions = []string{"5", "6", "7"}

// StripCode removes all that would run at whoever opens the project, and reports whether any of it was in use.
func (p *Project) StripCode() bool { return stripCode(p.doc.Root()) }

func stripCode(root *etree.Element) (found bool) {
	for _, e := range descendants(root) {
		switch e.Tag {
		case "pythonCode":
			found = found || strings.TrimSpace(e.Text()) != ""
			slot{element: e}.set("")
		case "editforminitcode":
			// QGIS fills this with an example, which does nothing.
			if !isExample(e.Text()) {
				slot{element: e}.set("")
			}
		case "editforminit":
			found = found || e.Text() != ""
			slot{element: e}.set("")
		case "editforminitcodesource":
			if e.Text() != "0" {
				slot{element: e}.set("0")
				child(e.Parent(), "editforminitfilepath").set("")
			}
		case "actionsetting", "attributeEditorQmlElement":
			if e.Tag != "actionsetting" || !slices.Contains(urlActions, e.SelectAttrValue("type", "")) {
				found = true
				remove(e)
			}
		}
	}
	return found
}

var (
	pythonRemarks = regexp.MustCompile(`(?s)""".*?"""|#[^\n]*|\s+`)
	exampleCode   = regexp.MustCompile(`^(from[\w.]+importQWidgetdefmy_form_open\(dialog,layer,feature\):` +
		`geom=feature\.geometry\(\)control=dialog\.findChild\(QWidget,"MyLineEdit"\))?$`)
)

func isExample(code string) bool {
	return exampleCode.MatchString(pythonRemarks.ReplaceAllString(code, ""))
}

const secretName = `[\w:-]*(?:password|passwd|pwd|authcfg|authconfigid|secret|token|api[-_]?key|access[-_]?key|authorization)`

// secrets match the ways in which a text holds one. The first group of each is kept.
var secrets = []*regexp.Regexp{
	// This is a login in an address.
	regexp.MustCompile(`(?i)((?::|%3A)(?://|%2F%2F))[^\s/@&'"]*(?::|%3A)[^\s/@&'"]*(?:@|%40)`),
	// These are parameters of an address, which may itself be a parameter of a source.
	regexp.MustCompile(`(?i)(\?|&|%3F|%26)(?:` + secretName + `|key|sig|signature|subscription-key|username)` +
		`(?:=|%3D)(?:[^&'"\s%|]|%[^2]|%2[^6])+`),
	// These are settings of a connection.
	regexp.MustCompile(`(?i)(^|[\s;,|:])` + secretName + `=(?:'(?:[^'\\]|\\.)*'|"[^"]*"|[^\s&;,|]+)`),
}

var namesSecret = regexp.MustCompile(`(?i)^(?:[\w/ -]*[/ ])?` + secretName + `$`)

func withoutSecrets(text string) string {
	if !strings.ContainsAny(text, "=@%") {
		return text
	}
	for _, secret := range secrets {
		text = secret.ReplaceAllString(text, "$1")
	}
	return text
}

// StripSecrets removes passwords, keys and the ids of logins. With keepOnline it leaves those of online layers, and
// otherwise it names the online layers that have lost any.
func (p *Project) StripSecrets(keepOnline bool) (online []string) {
	layers := p.Layers()
	kept := map[slot]bool{}
	isOnline := map[string]bool{}
	for _, l := range layers {
		isOnline[l.ID] = l.Source.Kind == Online
		kept[child(l.element, "datasource")] = isOnline[l.ID] && keepOnline
		if isOnline[l.ID] && !keepOnline && withoutSecrets(l.Source.Text) != l.Source.Text {
			online = append(online, l.Name)
		}
	}
	for _, m := range p.mentions() {
		kept[m.source] = isOnline[m.id.get()] && keepOnline
	}
	stripSecrets(p.doc.Root(), kept)
	return online
}

func stripSecrets(root *etree.Element, kept map[slot]bool) {
	for _, e := range descendants(root) {
		for _, s := range slots(e) {
			if !kept[s] {
				s.set(withoutSecrets(s.get()))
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
	case e.Tag == "variableNames":
		found = secretVariables(e.ChildElements(), e.Parent().FindElements("variableValues/value"), "")
	case e.Tag == "Option" && e.SelectAttrValue("name", "") == "variableNames":
		if values := option(e.Parent(), "variableValues").element; values != nil {
			found = secretVariables(orItself(e), orItself(values), "value")
		}
	case e.Tag == "Option" && !isChoice && namesSecret.MatchString(e.SelectAttrValue("name", "")):
		found = []slot{{element: e, attr: "value"}}
	case namesSecret.MatchString(e.Tag):
		found = []slot{{element: e}}
	}
	for _, a := range e.Attr {
		if namesSecret.MatchString(a.Key) {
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
		if namesSecret.MatchString(slot{element: name, attr: attr}.get()) {
			found = append(found, slot{element: values[i], attr: attr})
		}
	}
	return found
}
