package qgs

import (
	"slices"

	"github.com/beevik/etree"
)

// descendants returns the elements under root, and root itself, in the order of the document.
func descendants(root *etree.Element) (all []*etree.Element) {
	var visit func(*etree.Element)
	visit = func(e *etree.Element) {
		all = append(all, e)
		for child := range e.ChildElementsSeq() {
			visit(child)
		}
	}
	visit(root)
	return all
}

// tagOf returns an element's tag. For one of the project's properties that is its name, which newer versions of QGIS
// put in an attribute.
func tagOf(e *etree.Element) string {
	if e.Tag == "properties" {
		return e.SelectAttrValue("name", e.Tag)
	}
	return e.Tag
}

// property returns the child of e that has a tag by [tagOf], or nil. e may be nil.
func property(e *etree.Element, tag string) *etree.Element {
	if e != nil {
		for c := range e.ChildElementsSeq() {
			if tagOf(c) == tag {
				return c
			}
		}
	}
	return nil
}

// tagged returns the project's elements that have one of the tags.
func (p *Project) tagged(tags ...string) []*etree.Element {
	return slices.DeleteFunc(descendants(p.doc.Root()), func(e *etree.Element) bool { return !slices.Contains(tags, e.Tag) })
}

// remove takes an element out, with the indentation before it.
func remove(e *etree.Element) {
	parent := e.Parent()
	if parent == nil {
		return
	}
	at := e.Index()
	parent.RemoveChildAt(at)
	if at == 0 {
		return
	}
	if space, ok := parent.Child[at-1].(*etree.CharData); ok && space.IsWhitespace() {
		parent.RemoveChildAt(at - 1)
	}
}

// slot is a place for a text: an attribute, or with no attr an element's content. Its element may be nil.
type slot struct {
	element *etree.Element
	attr    string
}

func (s slot) get() string {
	switch {
	case s.element == nil:
		return ""
	case s.attr == "":
		return s.element.Text()
	}
	return s.element.SelectAttrValue(s.attr, "")
}

// set changes the text, and adds no place that was not there.
func (s slot) set(text string) {
	switch {
	case s.element == nil || s.get() == text:
	case s.attr == "":
		s.element.SetText(text)
	case s.element.SelectAttr(s.attr) != nil:
		s.element.CreateAttr(s.attr, text)
	}
}

// slots returns every place for a text in e itself.
func slots(e *etree.Element) []slot {
	all := []slot{{element: e}}
	for _, a := range e.Attr {
		all = append(all, slot{element: e, attr: a.FullKey()})
	}
	return all
}

// child returns the content of the element at a path under e.
func child(e *etree.Element, path string) slot { return slot{element: e.FindElement(path)} }

// option returns the value of the named option among the children of e, which may be nil.
func option(e *etree.Element, name string) slot {
	if e != nil {
		for o := range e.SelectElementsSeq("Option") {
			if o.SelectAttrValue("name", "") == name {
				return slot{element: o, attr: "value"}
			}
		}
	}
	return slot{}
}

// add appends an element. Its attributes are given as names and values in turn.
func add(parent *etree.Element, tag string, attrs ...string) *etree.Element {
	e := parent.CreateElement(tag)
	for pair := range slices.Chunk(attrs, 2) {
		e.CreateAttr(pair[0], pair[1])
	}
	return e
}
