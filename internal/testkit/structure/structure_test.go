package structure

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/satchel-sync/satchel"

var load = sync.OnceValues(func() ([]*packages.Package, error) {
	return packages.Load(&packages.Config{Mode: packages.LoadSyntax}, module+"/...")
})

// product returns the module's packages, without their tests and the test kit.
func product(t *testing.T) []*packages.Package {
	all, err := load()
	if err != nil || packages.PrintErrors(all) > 0 {
		t.Fatal("the module does not load: ", err)
	}
	return slices.DeleteFunc(slices.Clone(all), func(p *packages.Package) bool { return strings.Contains(p.PkgPath, "/testkit/") })
}

func inspect(t *testing.T, visit func(*packages.Package, ast.Node)) {
	for _, p := range product(t) {
		for _, file := range p.Syntax {
			for n := range ast.Preorder(file) {
				visit(p, n)
			}
		}
	}
}

// nameOf returns a type's name as package.Type, through any pointer.
func nameOf(t types.Type) string {
	return strings.TrimPrefix(types.TypeString(t, (*types.Package).Name), "*")
}

// owned lists the records that are shared within a transaction, and so change only through their methods.
var owned = []string{"ledger.Meta", "ledger.Layer", "ledger.Status", "ledger.Node", "peers.Peer", "peers.Share"}

func TestOnlyItsOwnerAssignsToState(t *testing.T) {
	inspect(t, func(p *packages.Package, n ast.Node) {
		var targets []ast.Expr
		switch n := n.(type) {
		case *ast.AssignStmt:
			targets = n.Lhs
		case *ast.IncDecStmt:
			targets = []ast.Expr{n.X}
		}
		for _, target := range targets {
			for field, ok := target.(*ast.SelectorExpr); ok; field, ok = field.X.(*ast.SelectorExpr) {
				record := nameOf(p.TypesInfo.TypeOf(field.X))
				if slices.Contains(owned, record) && !strings.HasPrefix(record, p.Name+".") {
					at := p.Fset.Position(field.Pos())
					t.Errorf("%s: this assigns to a %s; give that a method named for what has happened", at, record)
				}
			}
		}
	})
}

func TestOnlyEntryPointsLookInsideANode(t *testing.T) {
	inspect(t, func(p *packages.Package, n ast.Node) {
		call, ok := n.(*ast.CallExpr)
		if !ok || !p.TypesInfo.Types[call.Fun].IsType() || !strings.Contains(p.PkgPath, "/internal/") {
			return
		}
		if to := nameOf(p.TypesInfo.TypeOf(call.Fun)); to == "nodedir.Dir" || to == "node.Node" {
			t.Errorf("%s: this converts to a %s; have the caller pass one", p.Fset.Position(call.Pos()), to)
		}
	})
}

func TestEachLazyExpressionCompiles(t *testing.T) {
	inspect(t, func(p *packages.Package, n ast.Node) {
		call, ok := n.(*ast.CallExpr)
		if !ok || types.ExprString(call.Fun) != "lazy.Regexp" {
			return
		}
		if expression := p.TypesInfo.Types[call.Args[0]].Value; expression == nil {
			t.Errorf("%s: the expression is no constant, so it cannot be checked", p.Fset.Position(call.Pos()))
		} else if _, err := regexp.Compile(constant.StringVal(expression)); err != nil {
			t.Errorf("%s: %v", p.Fset.Position(call.Pos()), err)
		}
	})
}

func TestNoTypeDoesEverything(t *testing.T) {
	const most = 60
	for _, p := range product(t) {
		for _, name := range p.Types.Scope().Names() {
			declared, ok := p.Types.Scope().Lookup(name).(*types.TypeName)
			if !ok {
				continue
			}
			if named, ok := declared.Type().(*types.Named); ok && named.NumMethods() > most {
				t.Errorf("%s.%s has %d methods; split it", p.Name, name, named.NumMethods())
			}
		}
	}
}
