package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

type report []line

// line is what one tool took for one workload.
type line struct {
	engine, layer, workload, tool string
	cost
}

// print gives each line as a multiple of the first for the same workload.
func (r report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "ENGINE\tLAYER\tWORKLOAD\tTOOL\tSECONDS\tRATIO\tCPU\tRATIO\tBYTES\tRATIO\tPEAK MB") // Flush has any error
	var first line
	for _, l := range r {
		if l.engine != first.engine || l.layer != first.layer || l.workload != first.workload {
			first = l
		}
		size := "\t\t"
		if l.bytes > 0 {
			size = fmt.Sprintf("%s\t%.3f\t%d", humanize.Comma(l.bytes), float64(l.bytes)/float64(first.bytes), l.memory/1e6)
		}
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			l.engine, l.layer, l.workload, l.tool, seconds(l.time, first.time), seconds(l.cpu, first.cpu), size)
	}
	return w.Flush()
}

// seconds returns two cells: a time, and its ratio to another.
func seconds(took, first time.Duration) string {
	switch {
	case took == 0:
		return "\t"
	case first == 0:
		return fmt.Sprintf("%.3f\t", took.Seconds())
	}
	return fmt.Sprintf("%.3f\t%.2f", took.Seconds(), took.Seconds()/first.Seconds())
}
