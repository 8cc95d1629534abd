package main

import (
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/node"
)

// A published data model has a hundred tables, so past these limits `layer add` sums up what it did.
const (
	mostLayerLines = 12
	mostNames      = 4
	mostNotes      = 8
)

func (a *app) sayAdded(added node.Added, dryRun bool) {
	verb := "added"
	if dryRun {
		verb = "would add"
	}
	for _, line := range layerLines(added.Layers) {
		a.say(verb + " " + line)
	}
	// Each reason has its own remedy, so none is left out.
	group := func(s node.Skipped) string { return s.Reason }
	if len(added.Skipped) <= mostNames {
		group = func(s node.Skipped) string { return s.Name }
	}
	for _, same := range grouped(added.Skipped, group) {
		a.say(fmt.Sprintf("skipped %s: %s", someNames(same, func(s node.Skipped) string { return s.Name }), same[0].Reason))
	}
	for _, note := range added.Notes[:min(len(added.Notes), mostNotes)] {
		a.warn(note)
	}
	if more := len(added.Notes) - mostNotes; more > 0 {
		a.warn(fmt.Sprintf("and %s, which --json lists", count(more, "more note")))
	}
	switch {
	case len(added.Layers) == 0:
		a.say("no table was added; `satchel layer set` changes a layer that there is")
	case added.Locked && !dryRun:
		a.say("central's copy is now locked against direct edits; `satchel config allow-edits true` opens it")
	}
}

// layerLines gives a line to each layer, or else to each schema, or else to all.
func layerLines(layers []node.Layer) (lines []string) {
	name := func(l node.Layer) string { return l.Name }
	schema := func(l node.Layer) string { return l.Name[:max(0, strings.Index(l.Name, "."))] }
	groups := grouped(layers, name)
	if len(groups) > mostLayerLines {
		groups = grouped(layers, schema)
	}
	if len(groups) > mostLayerLines {
		groups = [][]node.Layer{layers}
	}
	for _, group := range groups {
		var rows int64
		for _, l := range group {
			rows += l.Rows
		}
		lines = append(lines, someNames(group, name)+": "+count(rows, "row"))
	}
	return lines
}

// grouped puts together the items with the same key, in the order in which the keys first occur.
func grouped[T any](items []T, key func(T) string) (groups [][]T) {
	places := map[string]int{}
	for _, item := range items {
		at, seen := places[key(item)]
		if !seen {
			at = len(groups)
			places[key(item)] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

// someNames names the first few items, and counts the rest.
func someNames[T any](items []T, name func(T) string) string {
	var names []string
	for _, item := range items {
		if len(names) == mostNames-1 && len(items) > mostNames {
			return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-len(names))
		}
		names = append(names, name(item))
	}
	return strings.Join(names, ", ")
}
