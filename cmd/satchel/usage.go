package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// usageError is wrong usage that only the command itself can see.
type usageError string

func (e usageError) Error() string { return string(e) }

// group makes a command that only holds others. It treats a missing or unknown one as wrong usage, where cobra would
// print help and succeed.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, RunE: needsCommand}
	c.AddCommand(commands...)
	return c
}

func needsCommand(c *cobra.Command, args []string) error {
	if len(args) > 0 {
		return noUnknownCommand(c, args)
	}
	var names []string
	for _, sub := range c.Commands() {
		names = append(names, sub.Name())
	}
	return usageError(fmt.Sprintf("%q needs a command: %s", c.CommandPath(), strings.Join(names, ", ")))
}

func noUnknownCommand(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	c.SuggestionsMinimumDistance = 2
	if near := c.SuggestionsFor(args[0]); len(near) > 0 {
		return usageError(fmt.Sprintf("unknown command %q; did you mean %q?", args[0], near[0]))
	}
	return usageError(fmt.Sprintf("unknown command %q", args[0]))
}

// rejectUnknownCommands makes the root and cobra's own commands treat an unknown word as wrong usage.
func rejectUnknownCommands(root *cobra.Command) {
	root.Args = noUnknownCommand
	root.RunE = func(c *cobra.Command, _ []string) error { return c.Help() }
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, c := range root.Commands() {
		switch c.Name() {
		case "completion":
			c.Args = cobra.ArbitraryArgs
			c.RunE = needsCommand
		case "help":
			c.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				if err != nil {
					return err
				}
				return noUnknownCommand(topic, rest)
			}
		}
	}
}

// many is no limit on the number of arguments.
const many = -1

// takes checks the number of arguments, and answers a wrong one with the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		form := c.Parent().CommandPath() + " " + c.Use
		switch {
		case len(args) < least:
			return usageError("an argument is missing; the form is: " + form)
		case most != many && len(args) > most:
			return usageError(fmt.Sprintf("%q is an argument too many; the form is: %s", args[most], form))
		}
		return nil
	}
}

// needs extends check to require that a flag is not empty. cobra's required flags accept an empty value, which is
// what a script's unset variable gives.
func needs(flag string, check cobra.PositionalArgs) cobra.PositionalArgs {
	return cobra.MatchAll(check, func(c *cobra.Command, _ []string) error {
		if c.Flag(flag).Value.String() == "" {
			return usageError(fmt.Sprintf("--%s is missing; the form is: %s %s", flag, c.Parent().CommandPath(), c.Use))
		}
		return nil
	})
}

// explainMissing replaces the error for a path that a user named and that does not exist. It returns any other error
// as it is.
func explainMissing(path string, err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s does not exist; check the path, and that its drive is connected", path)
	}
	return err
}
