package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/internal/box/parity"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/node"
)

// byteSize is a flag such as 500kB, 2G or 1.5GiB. A rate may end in /s.
type byteSize int64

func (*byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	if *b == 0 {
		return "0"
	}
	return humanize.Bytes(uint64(*b))
}

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(strings.TrimSuffix(strings.TrimSpace(text), "/s"))
	// Commas are refused because the library drops them, and would read 1,5GB as 15GB.
	if err != nil || n == 0 || n > math.MaxInt64/4 || strings.Contains(text, ",") {
		return errors.New("write a number of bytes above 0, such as 500kB, 1.5GB or 4GiB")
	}
	*b = byteSize(n)
	return nil
}

// atLeast is a size with a lower bound.
type atLeast struct {
	*byteSize
	least byteSize
}

func sizeAtLeast(into *int64, least byteSize) atLeast {
	return atLeast{byteSize: (*byteSize)(into), least: least}
}

func (a atLeast) Set(text string) error {
	err := a.byteSize.Set(text)
	if err == nil && *a.byteSize < a.least {
		return fmt.Errorf("that is too small; give %s or more", &a.least)
	}
	return err
}

// interval is a flag such as 90s, 6h or 7d.
type interval time.Duration

func (*interval) Type() string { return "time" }

func (i *interval) String() string {
	if *i == 0 {
		return "0"
	}
	return spelling.Interval(time.Duration(*i))
}

func (i *interval) Set(text string) error {
	d, err := spelling.ParseInterval(text)
	*i = interval(d)
	if err == nil && d <= 0 {
		return errors.New("write a time above 0, such as 90s, 6h or 7d")
	}
	return err
}

// parsePairs reads the values of a flag that takes A=B, and appends them to into. form shows the right shape in an
// error.
func parsePairs[T any](flag, form string, given []string, into *[]T, pair func(a, b string) T) error {
	for _, text := range given {
		a, b, ok := strings.Cut(text, "=")
		if !ok {
			return usageError(fmt.Sprintf("--%s takes %s, not %q", flag, form, text))
		}
		*into = append(*into, pair(a, b))
	}
	return nil
}

// oneOf checks that a flag's value is one of those allowed, in any letter case, and sets it to the allowed spelling.
func oneOf(flag string, value *string, allowed ...string) error {
	for _, name := range allowed {
		if strings.EqualFold(*value, name) {
			*value = name
			return nil
		}
	}
	last := len(allowed) - 1
	return usageError(fmt.Sprintf("--%s is %s or %s, not %q", flag, strings.Join(allowed[:last], ", "), allowed[last], *value))
}

// parityFlag is a flag such as 5% or none.
type parityFlag int

func (*parityFlag) Type() string { return "percent" }

func (p *parityFlag) String() string { return strconv.Itoa(int(*p)) }

func (p *parityFlag) Set(text string) error {
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), "%"))
	percent, err := strconv.Atoi(text)
	switch {
	case strings.EqualFold(text, "none") || err == nil && percent == 0:
		*p = node.NoParity
	case err != nil || percent < 1 || percent > parity.MaxPercent:
		return errors.New("write a whole percentage from 1% to 100%, or none")
	default:
		*p = parityFlag(percent)
	}
	return nil
}
