package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// printer writes results to standard output, and all else to standard error.
type printer struct {
	stdout, stderr io.Writer
	json           bool
	// supervised says that standard error is for a program, and gets an [event] on each line.
	supervised bool
	bar        *bar
	// failure is the first error in writing a result.
	failure error
}

func newPrinter(stdout, stderr io.Writer) *printer {
	return &printer{stdout: stdout, stderr: stderr, bar: newBar(stderr)}
}

// isControl reports whether a terminal would act on r instead of showing it.
func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// escapeControls escapes control characters, so that users' text cannot move the cursor or pass for a line of satchel's own.
func escapeControls(s string) string {
	var out strings.Builder
	for _, r := range s {
		if isControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (p *printer) say(line string) { p.write(escapeControls(line) + "\n") }

func (p *printer) warn(line string) { p.tell(event{Kind: "warning", Text: line}) }

func (p *printer) tell(e event) {
	if p.supervised {
		e.Brief = spelling.WithoutCommands(e.Text)
		e.writeTo(p.stderr)
		return
	}
	p.bar.clear()
	_, _ = fmt.Fprintln(p.stderr, "satchel: "+escapeControls(e.Text))
}

// complain prints an error. Errors that were joined get a line each. Any other line break is escaped, since it may
// come from a user's data.
func (p *printer) complain(err error) {
	multi, ok := err.(interface{ Unwrap() []error })
	// An error made with several %w unwraps in the same way, but has words of its own.
	joined := ok && errors.Join(multi.Unwrap()...).Error() == err.Error()
	if !joined {
		e := event{Kind: "error", Text: withoutPasswords(err.Error())}
		if errors.Is(err, errNoPassphrase) {
			e.Needs = "passphrase"
		}
		p.tell(e)
		return
	}
	for _, part := range multi.Unwrap() {
		p.complain(part)
	}
}

var (
	passwordInURL     = lazy.Regexp(`(:/+[^\s:/@]*):\S*@`)
	passwordParameter = lazy.Regexp(`(?i)(password=)[^\s&"]+`)
)

// withoutPasswords removes the passwords from any URLs in a message. An error can quote a URL that was typed in the
// wrong place, even as a cleaned path with only one slash after the scheme.
func withoutPasswords(s string) string {
	return passwordParameter().ReplaceAllString(passwordInURL().ReplaceAllString(s, "$1@"), "$1...")
}

// report prints v if JSON was asked for, and else calls text.
func report[T any](p *printer, v T, text func()) {
	if !p.json {
		text()
		return
	}
	p.write(asJSON(p, v, "") + "\n")
}

// write prints text as it is. The caller must have escaped its control characters.
func (p *printer) write(text string) {
	p.bar.clear()
	_, err := io.WriteString(p.stdout, text)
	p.failure = cmp.Or(p.failure, err)
}

// asJSON returns v with indent before each line but the first.
func asJSON[T any](p *printer, v T, indent string) string {
	var raw, out strings.Builder
	enc := json.NewEncoder(&raw)
	enc.SetIndent(indent, "  ")
	enc.SetEscapeHTML(false)
	p.failure = cmp.Or(p.failure, enc.Encode(v))
	// JSON escapes only the controls below the space.
	for _, r := range raw.String() {
		if r > ' ' && isControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func (p *printer) table(rows [][]string) {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = escapeControls(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t")) // a Builder cannot fail
	}
	_ = w.Flush()
	for line := range strings.Lines(out.String()) {
		p.say(strings.TrimRight(line, " \n"))
	}
}

// warnings prints what the packages log as plain warnings.
type warnings struct{ *printer }

func (warnings) Enabled(_ context.Context, l slog.Level) bool { return l >= slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler         { return w }
func (w warnings) WithGroup(string) slog.Handler              { return w }

func (w warnings) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for attr := range r.Attrs {
		line += ": " + attr.Value.String()
	}
	w.warn(line)
	return nil
}

// orEmpty makes JSON show a list with nothing in it as [], not null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// named is the JSON result of a command that acts on one thing.
type named struct {
	Name string `json:"name"`
}
