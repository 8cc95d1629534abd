package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// printer writes results to standard output, and all else to standard error.
type printer struct {
	stdout, stderr io.Writer
	json           bool
	bar            *bar
	// failure is the first error in writing a result.
	failure error
}

func newPrinter(stdout, stderr io.Writer) *printer {
	return &printer{stdout: stdout, stderr: stderr, bar: newBar(stderr)}
}

// steers reports whether a terminal would act on r, and not show it.
func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// plain keeps users' text from moving the cursor, or from passing for a line of satchel's own.
func plain(s string) string {
	var out strings.Builder
	for _, r := range s {
		if steers(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (p *printer) say(line string) {
	p.bar.clear()
	_, err := fmt.Fprintln(p.stdout, plain(line))
	p.failure = cmp.Or(p.failure, err)
}

func (p *printer) warn(line string) {
	p.bar.clear()
	_, _ = fmt.Fprintln(p.stderr, "satchel: "+plain(line))
}

// complain gives a line to each of joined errors. Any other line end may be a user's.
func (p *printer) complain(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		for _, part := range joined.Unwrap() {
			p.complain(part)
		}
		return
	}
	p.warn(withoutPasswords(err.Error()))
}

var (
	passwordInURL     = regexp.MustCompile(`(:/+[^\s:/@]*):\S*@`)
	passwordParameter = regexp.MustCompile(`(?i)(password=)[^\s&"]+`)
)

// withoutPasswords is for a URL typed in the wrong place, which an error then
// quotes as an argument, or as a path with one slash after the scheme.
func withoutPasswords(s string) string {
	return passwordParameter.ReplaceAllString(passwordInURL.ReplaceAllString(s, "$1@"), "$1...")
}

// report prints v if JSON was asked for, and else calls text.
func report[T any](p *printer, v T, text func()) {
	if !p.json {
		text()
		return
	}
	p.bar.clear()
	var raw, out strings.Builder
	enc := json.NewEncoder(&raw)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	p.failure = cmp.Or(p.failure, enc.Encode(v))
	// JSON escapes only the controls below the space.
	for _, r := range raw.String() {
		if r > ' ' && steers(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	_, err := io.WriteString(p.stdout, out.String())
	p.failure = cmp.Or(p.failure, err)
}

func (p *printer) table(rows [][]string) {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = plain(cell)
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

func count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func size(bytes int64) string {
	switch {
	case bytes >= 1e6:
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	case bytes >= 1e4:
		return fmt.Sprintf("%d kB", bytes/1e3)
	}
	return count(bytes, "byte")
}

func when(t *time.Time) string {
	if t == nil {
		return "never"
	}
	return t.Local().Format("2006-01-02 15:04")
}

// orEmpty makes JSON show a list with nothing in it as [], not null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
