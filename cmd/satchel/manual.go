package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/satchel-sync/satchel/internal/system/version"
)

// manual writes the man pages that a release ships.
func (a *app) manual() *cobra.Command {
	return &cobra.Command{
		Use:    "manual FOLDER",
		Hidden: true,
		Args:   takes(1, 1),
		RunE: a.do(func(_ context.Context, args []string) error {
			root := a.root()
			root.DisableAutoGenTag = true
			escapeMarkdown(root)
			if err := os.MkdirAll(args[0], 0o777); err != nil {
				return err
			}
			header := &doc.GenManHeader{Section: "1", Source: "satchel " + version.String(), Manual: "satchel manual"}
			return doc.GenManTree(root, header, args[0])
		}),
	}
}

var markdown = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)

// escapeMarkdown escapes the help of c and its subcommands, which cobra reads as Markdown when it writes man pages.
// Indented lines become blocks of code.
func escapeMarkdown(c *cobra.Command) {
	lines := strings.Split(c.Long, "\n")
	for i, line := range lines {
		lines[i] = markdown.Replace(line)
		if strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") {
			lines[i] = "    " + line
		}
	}
	c.Long = strings.Join(lines, "\n")
	c.LocalFlags().VisitAll(func(f *pflag.Flag) { f.Usage = markdown.Replace(f.Usage) })
	for _, sub := range c.Commands() {
		escapeMarkdown(sub)
	}
}
