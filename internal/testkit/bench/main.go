// Bench runs satchel and its peers in turn on the same workloads, checks that
// each copy equals its source, and prints a table. scripts/bench starts it.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var (
	rows    = flag.Int("rows", 200_000, "the polygons in the table")
	runs    = flag.Int("runs", 3, "how often each workload runs; the median is shown")
	scales  = flag.String("scales", "1,10", "the multiples of that size to run")
	engines = flag.String("engines", "postgis,gpkg", "the engines to run")
	parts   = flag.String("parts", "layers,files,sizes,growth,cells", "which parts to run")
	growth  = flag.String("growth", "", "run only the cases of growth whose titles have this text")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := bench(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func bench() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			f, ok := cause.(failure)
			if !ok {
				panic(cause)
			}
			err = f.error
		}
	}()
	if *rows < 2000 || *runs < 1 {
		return errors.New("give at least 2000 -rows and 1 of -runs")
	}
	var table report
	for engine := range strings.SplitSeq(*engines, ",") {
		for text := range strings.SplitSeq(*scales, ",") {
			var scale int
			_, err := fmt.Sscan(text, &scale)
			knownEngine := engine == "postgis" || engine == "gpkg"
			if err != nil || scale < 1 || !knownEngine {
				return errors.New("-scales takes whole numbers, and -engines takes postgis and gpkg")
			}
			if wanted("layers") {
				table.measureGenerated(engine, scale)
			}
		}
		if wanted("growth") {
			table.measureGrowth(engine)
		}
	}
	if wanted("cells") {
		table.measureLargeCells()
	}
	data := os.Getenv("SATCHEL_TEST_DATA")
	files, _ := filepath.Glob(filepath.Join(data, "bench", "*.gpkg"))
	if files == nil {
		log.Print("SATCHEL_TEST_DATA has no bench/*.gpkg, so real files are left out")
	}
	for _, file := range files {
		if wanted("files") {
			table.measureFile(file)
		}
	}
	if files != nil && wanted("sizes") {
		table.measureSizes(data)
	}
	return table.print(os.Stdout)
}

func wanted(part string) bool { return slices.Contains(strings.Split(*parts, ","), part) }

// toolsFor returns the tools for an engine, with the one that the others are measured against first.
func toolsFor(engine string) (tools []tool) {
	if engine == "postgis" {
		tools = append(tools, floor{})
	} else if _, err := exec.LookPath("geodiff"); err == nil {
		tools = append(tools, geodiff{})
	} else {
		log.Print("geodiff is not on PATH, so it is left out")
	}
	return append(tools, satchel{})
}

func (r *report) measureGenerated(engine string, scale int) {
	tools := toolsFor(engine)
	for _, layer := range []layer{polygons(*rows, scale), lines(*rows, scale)} {
		master := generate(engine, layer)
		r.measure(engine, layer, master, tools)
		master.drop()
	}
}

func (r *report) measureFile(file string) {
	source := geoPackage(file).clone()
	name := strings.TrimSpace(output("sqlite3", source.address(), "SELECT table_name FROM gpkg_contents"))
	r.measure("gpkg", layer{table: name, title: filepath.Base(file)}, source, toolsFor("gpkg"))
	source.drop()
}

// measure takes the tools in turn within each run, so that a busy machine slows them alike.
func (r *report) measure(engine string, l layer, master database, tools []tool) {
	copies := make([]pair, len(tools))
	record := func(workload string, costs [][]cost) {
		for i, t := range tools {
			slices.SortFunc(costs[i], func(a, b cost) int { return cmp.Compare(a.time, b.time) })
			median := costs[i][len(costs[i])/2]
			median.memory = slices.MaxFunc(costs[i], func(a, b cost) int { return cmp.Compare(a.memory, b.memory) }).memory
			*r = append(*r, line{engine: engine, layer: l.title, workload: workload, tool: t.name(), cost: median})
			log.Printf("  %s by %s: %v, %d MB", workload, t.name(), median.time, median.memory/1e6)
		}
	}
	loads := make([][]cost, len(tools))
	for range *runs {
		for i, t := range tools {
			log.Printf("%s, %s: first load by %s", engine, l.title, t.name())
			copies[i].drop()
			copies[i] = pair{source: master.clone(), table: l.table, dir: folder()}
			loads[i] = append(loads[i], t.load(&copies[i]))
			copies[i].check(t)
		}
	}
	record("first load", loads)
	if ours := copies[len(tools)-1]; engine == "gpkg" {
		*r = append(*r, line{engine: engine, layer: l.title, workload: "the file", tool: "plain", cost: sizeOf(master.address())},
			line{engine: engine, layer: l.title, workload: "the file", tool: "at a unit", cost: sizeOf(ours.copy.address())})
	}
	for _, e := range l.edits {
		sends, edits := make([][]cost, len(tools)), make([][]cost, len(tools))
		for range max(*runs, e.leastRuns) {
			for i, t := range tools {
				log.Printf("%s, %s: %s by %s", engine, l.title, e.title, t.name())
				edits[i] = append(edits[i], copies[i].copy.edit(l.table, e))
				sends[i] = append(sends[i], t.send(&copies[i], e))
			}
		}
		for i, t := range tools {
			copies[i].check(t)
		}
		record(e.title, sends)
		if e.bulk {
			record("the editor's UPDATE of those", edits)
		}
	}
	for _, p := range copies {
		p.drop()
	}
}
