package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"satchel": main}) }

// TestScripts runs the transcripts in testdata. commands_test.go has the words they use.
func TestScripts(t *testing.T) {
	data := os.Getenv("SATCHEL_TEST_DATA")
	if data != "" {
		var err error
		data, err = filepath.Abs(data)
		if err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		Cmds:                commands,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(e *testscript.Env) error {
			e.Setenv("SATCHEL_TEST_DATA", data)
			e.Setenv("TZ", "UTC")
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "data" {
				return false, os.ErrInvalid
			}
			return data != "", nil
		},
	})
}
