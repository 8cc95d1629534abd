package main

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var promise = flag.Bool("promise", false, "add the new public names to "+promisedFile)

const promisedFile = "testdata/promised.list"

// TestPromisesAreKept fails if a public name, command or flag has changed or gone, or has appeared unasked.
func TestPromisesAreKept(t *testing.T) {
	today := slices.Concat(goNames(t), commandNames((&app{printer: newPrinter(io.Discard, io.Discard)}).root()))
	text, err := os.ReadFile(promisedFile)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(today, line) {
			t.Errorf("programs rely on this: %s", line)
		}
	}
	for _, line := range today {
		if !slices.Contains(promised, line) {
			promised = append(promised, line)
			if !*promise {
				t.Errorf("this is new, and must be kept for good; if that is meant, run with -promise: %s", line)
			}
		}
	}
	slices.Sort(promised)
	if *promise {
		if err := os.WriteFile(promisedFile, []byte(strings.Join(promised, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func commandNames(c *cobra.Command) (lines []string) {
	if c.Hidden {
		return nil
	}
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, strings.TrimSpace(c.CommandPath()+" --"+f.Name+" "+f.Value.Type()+" "+f.Shorthand))
	})
	for _, sub := range c.Commands() {
		lines = append(lines, commandNames(sub)...)
	}
	return append(lines, c.CommandPath())
}

func goNames(t *testing.T) (lines []string) {
	err := filepath.WalkDir("../..", func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.Name() == "internal" || e.Name() == "cmd" || e.Name() == ".git":
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.FileExports(file)
		for _, name := range declared(file) {
			lines = append(lines, file.Name.Name+"."+name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func declared(file *ast.File) (names []string) {
	ast.Inspect(file, func(n ast.Node) bool {
		switch d := n.(type) {
		case *ast.FuncDecl:
			name := d.Name.Name
			if d.Recv != nil {
				name = strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*") + "." + name
			}
			if ast.IsExported(name) {
				names = append(names, name+" "+typeText(d.Type))
			}
			return false
		case *ast.GenDecl:
			names = append(names, valueNames(d)...)
		case *ast.TypeSpec:
			names = append(names, typeNames(d)...)
		}
		return true
	})
	return names
}

// valueNames lists constants and variables, with the values of strings and enumerations. Other numbers are limits,
// which may be raised, so their values are left out.
func valueNames(d *ast.GenDecl) (names []string) {
	var kind, value string
	for i, spec := range d.Specs {
		v, ok := spec.(*ast.ValueSpec)
		if !ok {
			continue
		}
		if v.Values != nil {
			kind = ""
			value = types.ExprString(v.Values[0])
			if v.Type != nil {
				kind = " " + typeText(v.Type)
			}
		}
		for _, name := range v.Names {
			line := name.Name + kind
			if strings.Contains(value, "iota") || strings.HasPrefix(value, `"`) {
				line += " = " + strings.ReplaceAll(value, "iota", strconv.Itoa(i))
			}
			names = append(names, line)
		}
	}
	return names
}

// typeNames gives each field of a struct its own line, so that a struct may gain fields. Any other type is one line,
// so an interface may not gain methods.
func typeNames(d *ast.TypeSpec) []string {
	s, ok := d.Type.(*ast.StructType)
	if !ok {
		return []string{d.Name.Name + " " + typeText(d.Type)}
	}
	names := []string{d.Name.Name + " struct"}
	for _, f := range s.Fields.List {
		text := typeText(f.Type)
		if f.Tag != nil {
			text += " " + f.Tag.Value
		}
		if f.Names == nil {
			names = append(names, d.Name.Name+" embeds "+text)
		}
		for _, name := range f.Names {
			names = append(names, d.Name.Name+"."+name.Name+" "+text)
		}
	}
	return names
}

// typeText leaves out the names of parameters, which no caller depends on.
func typeText(e ast.Expr) string {
	ast.Inspect(e, func(n ast.Node) bool {
		if f, ok := n.(*ast.FuncType); ok {
			for _, list := range []*ast.FieldList{f.Params, f.Results} {
				if list != nil {
					var bare []*ast.Field
					for _, field := range list.List {
						bare = append(bare, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
					}
					list.List = bare
				}
			}
		}
		return true
	})
	return types.ExprString(e)
}
