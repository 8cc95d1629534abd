// Testreport reads the output of `go test -json`. It prints a line for each
// test and the output of those that fail, and counts a skipped test as failed.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"strings"
)

type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// testID names a test, or a whole package if test is empty.
type testID struct{ pkg, test string }

func main() {
	allowed := flag.String("allow-skips", "^$", "a skip is no failure if the test's output matches this `pattern`")
	flag.Parse()
	allow := regexp.MustCompile(*allowed)
	output := map[testID][]string{}
	var passed, failed, skipped int
	in := json.NewDecoder(os.Stdin)
	for {
		var e event
		err := in.Decode(&e)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		key := testID{pkg: e.Package, test: e.Test}
		said := func() string { return strings.Join(output[key], "") }
		switch {
		case e.Action == "output":
			output[key] = append(output[key], e.Output)
		case e.Action == "build-output":
			fmt.Print(e.Output)
		case e.Action == "pass" && e.Test == "":
			fmt.Printf("ok  \t%s\t%.1fs\n", e.Package, e.Elapsed)
		case e.Action == "pass":
			passed++
			if !strings.Contains(e.Test, "/") {
				fmt.Printf("--- PASS: %s (%.2fs)\n", e.Test, e.Elapsed)
			}
		case e.Action == "skip" && e.Test != "" && allow.MatchString(said()):
			skipped++
			fmt.Print(said())
		case e.Action == "fail" || e.Action == "skip" && e.Test != "":
			failed++
			fmt.Print(said())
		}
	}
	fmt.Printf("%d passed, %d failed, %d left out\n", passed, failed, skipped)
	if failed > 0 || passed == 0 {
		os.Exit(1)
	}
}
