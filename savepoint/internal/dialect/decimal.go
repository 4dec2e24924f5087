package dialect

import (
	"fmt"
	"math/big"
	"strconv"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Decimal is an exact number, such as "1.50". It compares by value with numbers and with strings that
// spell one. Sums, differences and products are exact; other results are floats.
type Decimal string

func (d Decimal) String() string { return string(d) }

// Type returns "decimal".
func (Decimal) Type() string { return "decimal" }

// Freeze does nothing.
func (Decimal) Freeze() {}

// Truth is false for zero.
func (d Decimal) Truth() starlark.Bool {
	unscaled, _ := d.parts()
	return unscaled.Sign() != 0
}

// Hash is the same for equal numbers, whatever their scale.
func (d Decimal) Hash() (uint32, error) { return d.float().Hash() }

func (d Decimal) parts() (unscaled *big.Int, scale int32) {
	unscaled, scale, err := textValue(string(d)).ToDecimal()
	if err != nil {
		return new(big.Int), 0
	}
	return unscaled, scale
}

func (d Decimal) float() starlark.Float {
	f, _ := strconv.ParseFloat(string(d), 64) // Out of range gives an infinity.
	return starlark.Float(f)
}

func decimalOf(unscaled *big.Int, scale int32) Decimal {
	var tape value.Tape
	tape.Decimal(value.TwosComplement(unscaled), scale)
	text, _ := tape.Value(value.Mark{}).Text()
	return Decimal(text)
}

// toDecimal takes a float for the shortest digits that give it, so that 0.1 is "0.1".
func toDecimal(x starlark.Value) (Decimal, bool) {
	text, isString := starlark.AsString(x)
	if !isString {
		if !IsNumber(x) {
			return "", false
		}
		text = x.String()
	}
	_, _, err := textValue(text).ToDecimal()
	return Decimal(text), err == nil
}

func makeDecimal(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var x starlark.Value
	if err := starlark.UnpackPositionalArgs(b.Name(), args, kwargs, 1, &x); err != nil {
		return nil, err
	}
	if d, ok := toDecimal(x); ok {
		return d, nil
	}
	return nil, fmt.Errorf("decimal: %.40s is not a number", x)
}

// convert stands in for the builtins that take a number, and returns nil for the others.
func (d Decimal) convert(builtin string) starlark.Value {
	unscaled, scale := d.parts()
	switch builtin {
	case "float":
		return d.float()
	case "abs":
		return decimalOf(unscaled.Abs(unscaled), scale)
	case "int":
		if whole, exact := value.Rescale(unscaled, scale, 0); exact || scale > 0 && whole != unscaled {
			return starlark.MakeBigInt(whole)
		}
	}
	return nil
}

// align gives two decimals the same scale. It fails if their scales are thousands of digits apart.
func align(x, y Decimal) (a, b *big.Int, scale int32, err error) {
	a, scaleA := x.parts()
	b, scaleB := y.parts()
	scale = max(scaleA, scaleB)
	a, okA := value.Rescale(a, scaleA, scale)
	b, okB := value.Rescale(b, scaleB, scale)
	if !okA || !okB {
		err = fmt.Errorf("the scales of %.40s and %.40s are too far apart", x, y)
	}
	return a, b, scale, err
}

// Cmp implements [starlark.TotallyOrdered].
func (d Decimal) Cmp(other starlark.Value, _ int) (int, error) {
	a, b, _, err := align(d, other.(Decimal))
	if err != nil {
		return d.float().Cmp(other.(Decimal).float(), 1)
	}
	return a.Cmp(b), nil
}

// Binary implements [starlark.HasBinary].
func (d Decimal) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	x := d
	y, ok := toDecimal(other)
	if !ok || !IsNumber(other) {
		return nil, nil //nolint:nilnil // That is how Starlark hears "not defined".
	}
	if side == starlark.Right {
		x, y = y, x
	}
	switch op {
	case syntax.STAR:
		a, scaleA := x.parts()
		b, scaleB := y.parts()
		return decimalOf(a.Mul(a, b), scaleA+scaleB), nil
	case syntax.PLUS, syntax.MINUS:
		a, b, scale, err := align(x, y)
		if op == syntax.MINUS {
			b.Neg(b)
		}
		return decimalOf(a.Add(a, b), scale), err
	}
	return starlark.Binary(op, x.float(), y.float())
}

// Unary implements [starlark.HasUnary].
func (d Decimal) Unary(op syntax.Token) (starlark.Value, error) {
	return starlark.Binary(op, starlark.MakeInt(0), d)
}
