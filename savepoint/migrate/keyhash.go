package migrate

import (
	"context"
	"fmt"
	"math"
	"math/big"

	"go.starlark.net/starlark"

	"github.com/stateinspect/stateinspect/internal/repartition"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/internal/dialect"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func init() { Register[KeyHash]("key-hash") }

// KeyHash is the step for [savepoint.KeyHash]. It is either an Expression over key, or a File that defines
// hash_code(key). Of the result only the low 32 bits count. hash(text) is Java's hashCode of a String, and
// long_hash(n) and double_hash(x) those of a Long and a Double; int32(n) wraps a number as Java's int arithmetic does.
type KeyHash struct {
	Operator   string `yaml:"operator,omitempty"`
	Expression string `yaml:"expression,omitempty"`
	File       string `yaml:"file,omitempty"`
}

// Edits implements [Step].
func (s KeyHash) Edits(ctx context.Context, env *Env) ([]savepoint.Edit, error) {
	var code string
	if s.Expression != "" {
		code = "hash_code = lambda key: (" + s.Expression + "\n)"
	}
	filename, source, err := env.source(ctx, s.File, code)
	if err != nil {
		return nil, err
	}
	// A hash needs none of what a row script's dialect adds, and does need these names.
	_, compiled, err := starlark.SourceProgramOptions(dialect.Syntax, filename, source, javaBuiltins.Has)
	if err != nil {
		return nil, err
	}
	p, err := env.load(compiled, javaBuiltins, "hash_code")
	if err != nil {
		return nil, err
	}
	return one(savepoint.KeyHash(s.Operator, func() func(value.Value) (int32, error) {
		c := p.newCaller()
		return func(key value.Value) (int32, error) {
			c.pool.reset()
			result, err := c.call(c.pool.convert(key))
			if err != nil {
				return 0, err
			}
			n, ok := result.(starlark.Int)
			if !ok {
				return 0, fmt.Errorf("it gives a %s, and not an integer", result.Type())
			}
			return int32(low64(n)), nil
		}
	}))
}

func low64(n starlark.Int) int64 {
	if small, ok := n.Int64(); ok {
		return small
	}
	return int64(new(big.Int).And(n.BigInt(), new(big.Int).SetUint64(math.MaxUint64)).Uint64())
}

func hashLong(n int64) int32 { return int32(n ^ n>>32) }

// javaBuiltins are what a script needs to spell a Java hashCode. Starlark's own hash differs from Java's on emoji.
var javaBuiltins = starlark.StringDict{
	"hash":        javaBuiltin("hash", func(text starlark.String) int32 { return repartition.StringHash(string(text)) }),
	"int32":       javaBuiltin("int32", func(n starlark.Int) int32 { return int32(low64(n)) }),
	"long_hash":   javaBuiltin("long_hash", func(n starlark.Int) int32 { return hashLong(low64(n)) }),
	"double_hash": javaBuiltin("double_hash", func(f starlark.Float) int32 { return hashLong(int64(math.Float64bits(float64(f)))) }),
}

func javaBuiltin[T starlark.Value](name string, compute func(T) int32) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var argument T
		if err := starlark.UnpackPositionalArgs(name, args, kwargs, 1, &argument); err != nil {
			return nil, err
		}
		return starlark.MakeInt(int(compute(argument))), nil
	})
}
