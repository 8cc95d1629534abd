package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const passphraseHelp = "The passphrase comes from SATCHEL_PASSPHRASE, or else from standard input."

// passphrase gets a passphrase from the environment or from standard input. On a terminal it asks twice for a new one.
func (a *app) passphrase(isNew bool) (string, error) {
	if given := os.Getenv("SATCHEL_PASSPHRASE"); given != "" {
		return given, nil
	}
	if a.supervised {
		return "", errNoPassphrase
	}
	given, err := a.readSecret("Passphrase: ")
	if err != nil {
		return given, err
	}
	if given == "" {
		return "", errNoPassphrase
	}
	if isNew && term.IsTerminal(int(os.Stdin.Fd())) {
		again, err := a.readSecret("Again: ")
		if err != nil || again != given {
			return "", errors.Join(err, errors.New("the two passphrases differ; run this again"))
		}
	}
	return given, nil
}

func (a *app) readSecret(prompt string) (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		lines := bufio.NewScanner(os.Stdin)
		lines.Scan()
		return strings.TrimPrefix(lines.Text(), "\ufeff"), lines.Err()
	}
	_, _ = io.WriteString(a.stderr, prompt)
	secret, err := term.ReadPassword(int(os.Stdin.Fd()))
	_, _ = io.WriteString(a.stderr, "\n")
	return string(secret), err
}

func (a *app) knownPassphrase() (string, error) { return a.passphrase(false) }
