// Package sim is a seeded simulation of a network, run as a test over the real
// code and real databases. Units edit at random while bundles are lost, repeated,
// reordered and damaged. Then the faults stop, and a checker that reads only the
// tables, an audit trail at central and the conflict records tests the promises.
//
//	go test ./internal/testkit/sim -seeds 2000      # seeds 1 to 2000
//	go test ./internal/testkit/sim -seed 17 -v      # one seed, with its story
package sim
