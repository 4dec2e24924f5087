package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
)

// program is a Starlark function of one argument. It has no way to files, the network or the clock,
// and its globals are frozen, so any number of threads can call it.
type program struct {
	function *starlark.Function
	print    func(string)
}

// source returns the text of a script that a step gives either as a file or in place.
func (env *Env) source(ctx context.Context, file, inPlace string) (name string, text []byte, err error) {
	switch {
	case (file == "") == (inPlace == ""):
		return "", nil, errors.New("give either a file or the code itself")
	case file == "":
		return "script", []byte(inPlace), nil
	}
	text, err = env.ReadFile(ctx, file)
	if slices.Contains(text, 0) {
		return "", nil, fmt.Errorf("%s is not UTF-8 text; it may be UTF-16", file)
	}
	return file, []byte(strings.TrimPrefix(string(text), "\uFEFF")), err
}

// load runs a script, and finds the function called name, or else its only public one.
func (env *Env) load(compiled *starlark.Program, builtins starlark.StringDict, name string) (*program, error) {
	filename := compiled.Filename()
	if compiled.NumLoads() > 0 {
		return nil, fmt.Errorf("%s: a script cannot load other files", filename)
	}
	p := &program{print: env.Print}
	thread := p.newThread()
	dialect.LimitSteps(thread)
	globals, err := compiled.Init(thread, builtins)
	if err != nil {
		return nil, explain(err)
	}
	globals.Freeze()
	maps.DeleteFunc(globals, func(name string, v starlark.Value) bool {
		function, ok := v.(*starlark.Function)
		return !ok || function.NumParams() == 0 || strings.HasPrefix(name, "_")
	})
	if len(globals) == 1 {
		name = globals.Keys()[0]
	}
	if p.function, _ = globals[name].(*starlark.Function); p.function == nil {
		return nil, fmt.Errorf("%s must define a function %s of one argument, or just one function", filename, name)
	}
	return p, nil
}

func (p *program) newThread() *starlark.Thread {
	return &starlark.Thread{
		OnMaxSteps: func(thread *starlark.Thread) { thread.Cancel("the script takes too many steps") },
		Print: func(_ *starlark.Thread, line string) {
			if p.print != nil {
				p.print(line)
			}
		},
	}
}

// caller runs a program on one goroutine.
type caller struct {
	*program
	thread    *starlark.Thread
	pool      objectPool
	arguments [1]starlark.Value
}

func (p *program) newCaller() *caller { return &caller{program: p, thread: p.newThread()} }

func (c *caller) call(argument starlark.Value) (starlark.Value, error) {
	dialect.LimitSteps(c.thread)
	c.arguments[0] = argument
	result, err := starlark.Call(c.thread, c.function, c.arguments[:], nil)
	if err != nil {
		return nil, explain(err)
	}
	return result, nil
}

// explain puts the script's line in front of a failure.
func explain(err error) error {
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range slices.Backward(failure.CallStack) {
			if frame.Pos.Line > 0 {
				return fmt.Errorf("%s, line %d: %w", frame.Pos.Filename(), frame.Pos.Line, err)
			}
		}
	}
	return err
}

// checkReturns fails if the function could give None by accident, which for a row means to delete it.
func (p *program) checkReturns(filename string, source []byte) error {
	file, err := dialect.Syntax.Parse(filename, source, 0)
	if err != nil {
		return err
	}
	explicit := true
	syntax.Walk(file, func(node syntax.Node) bool {
		if def, ok := node.(*syntax.DefStmt); ok && def.Name.Name == p.function.Name() {
			explicit = explicit && alwaysReturns(def.Body)
			syntax.Walk(def, func(node syntax.Node) bool {
				statement, returns := node.(*syntax.ReturnStmt)
				explicit = explicit && (!returns || statement.Result != nil)
				return true
			})
		}
		return true
	})
	if !explicit {
		return fmt.Errorf("%s: %s can end without saying what to return. End it with \"return row\", and write \"return None\" to delete a row",
			filename, p.function.Name())
	}
	return nil
}

func alwaysReturns(body []syntax.Stmt) bool {
	return slices.ContainsFunc(body, func(statement syntax.Stmt) bool {
		switch s := statement.(type) {
		case *syntax.ReturnStmt:
			return true
		case *syntax.IfStmt:
			return alwaysReturns(s.True) && alwaysReturns(s.False)
		case *syntax.ExprStmt:
			if call, ok := s.X.(*syntax.CallExpr); ok {
				name, _ := call.Fn.(*syntax.Ident)
				return name != nil && name.Name == "fail"
			}
		}
		return false
	})
}
