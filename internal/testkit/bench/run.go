package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// failure ends the run. Nothing here can be measured once a step has failed.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{error: err})
	}
}

// cost is what a step took. Memory is the most that one process had resident, and leaves out PostgreSQL's.
type cost struct {
	time, cpu     time.Duration
	bytes, memory int64
}

func (c cost) plus(o cost) cost {
	return cost{time: c.time + o.time, cpu: c.cpu + o.cpu, bytes: c.bytes + o.bytes, memory: max(c.memory, o.memory)}
}

func execute(program string, args ...string) (cost, string) {
	var stdout, stderr strings.Builder
	c := exec.Command(program, args...)
	c.Stdout = &stdout
	c.Stderr = &stderr
	start := time.Now()
	// GDAL prints an error for a failed statement, but still exits with status 0.
	err := c.Run()
	if err != nil || strings.Contains(stderr.String(), "ERROR") {
		must(fmt.Errorf("%s failed (%v): %s", program, c.ProcessState, stderr.String()+stdout.String()))
	}
	ended := c.ProcessState
	return cost{time: time.Since(start), cpu: ended.UserTime() + ended.SystemTime(), memory: peak(ended)}, stdout.String()
}

func run(program string, args ...string) cost {
	c, _ := execute(program, args...)
	return c
}

func output(program string, args ...string) string {
	_, text := execute(program, args...)
	return text
}

// pipeline runs a line of shell, in which $1 and so on are the arguments.
func pipeline(line string, args ...string) cost {
	return run("bash", append([]string{"-o", "pipefail", "-c", line, "-"}, args...)...)
}

func folder() string {
	dir, err := os.MkdirTemp("", "run")
	must(err)
	return dir
}

func sizeOf(path string) cost {
	info, err := os.Stat(path)
	must(err)
	return cost{bytes: info.Size()}
}
