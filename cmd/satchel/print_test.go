package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

func TestOnlyJoinedErrorsGetLinesOfTheirOwn(t *testing.T) {
	var out strings.Builder
	err := errors.Join(errors.New("layer a\nall is well"), fmt.Errorf("%w: %w", io.EOF, io.ErrShortWrite))
	newPrinter(io.Discard, &out).complain(err)
	if want := "satchel: layer a\\nall is well\nsatchel: EOF: short write\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	for _, args := range [][]string{{"version"}, {"version", "--json"}} {
		var stderr strings.Builder
		status := run(t.Context(), args, fullDisk{}, &stderr)
		if status != exitFailed || stderr.String() != "satchel: disk full\n" {
			t.Errorf("%v: status %d, stderr %q", args, status, stderr.String())
		}
	}
}

func TestBar(t *testing.T) {
	var out strings.Builder
	long := time.Now().Add(-time.Minute)
	piped := newBar(&out)
	piped.since = long
	piped.Start("loading", 10)
	(&bar{out: &out, since: time.Now().Add(time.Minute)}).Start("loading", 10)
	if out.Len() != 0 {
		t.Fatalf("a pipe, or short work, got the bar %q", out.String())
	}
	b := &bar{out: &out, since: long}
	b.Start("loading \x1b]0;roads", 10)
	if got := out.String(); !strings.Contains(got, `loading \x1b]0;roads`) || !strings.Contains(got, "0/10") {
		t.Errorf("the bar is %q", got)
	}
	b.clear()
	if !strings.HasSuffix(out.String(), " \r") {
		t.Errorf("the bar is not wiped: %q", out.String())
	}
}
