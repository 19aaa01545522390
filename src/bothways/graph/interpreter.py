"""Run a PyTensor graph as straight-line NumPy, which needs no compiler.

PyTensor's own Python linker spends about 50 microseconds on each node and loops in Python over
the elements of some operations. Here the common nodes become one NumPy call each, and the rest
use their own ``perform``.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import DeepCopyOp, ViewOp
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar.loop import ScalarLoop
from pytensor.scan.op import Scan
from pytensor.sparse import SparseTensorType
from pytensor.tensor import TensorType, basic, math
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomGeneratorType
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
)
from scipy import special

from bothways.arrays import Array

type Bind = Callable[[Any], str]

_OPERATORS = {
    ps.Add: "+", ps.Sub: "-", ps.Mul: "*", ps.TrueDiv: "/", ps.AND: "&", ps.OR: "|",
    ps.LT: "<", ps.LE: "<=", ps.GT: ">", ps.GE: ">=", ps.EQ: "==", ps.NEQ: "!=",
}  # fmt: skip
_REDUCTIONS = {
    ps.Add: np.add, ps.Mul: np.multiply, ps.Maximum: np.maximum, ps.Minimum: np.minimum,
    ps.AND: np.logical_and, ps.OR: np.logical_or,
}  # fmt: skip
# SciPy's and NumPy's fused versions are not vectorised, and lose above about this many elements.
_VECTORISED_FROM = 200


def _softplus(x: Array) -> Array:
    if x.size < _VECTORISED_FROM:
        return np.logaddexp(0.0, x)
    # In place, as fresh memory costs as much as the arithmetic on long arrays.
    out = np.copysign(x, -1.0)
    np.log1p(np.exp(out, out=out), out=out)
    return np.add(out, np.maximum(x, 0.0), out=out)


def _sigmoid(x: Array) -> Array:
    if x.size < _VECTORISED_FROM:
        return special.expit(x)
    out = np.negative(x)
    return np.reciprocal(np.add(np.exp(out, out=out), 1.0, out=out), out=out)


def _log1mexp(x: Array) -> Array:
    return np.where(x < -np.log(2.0), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


_FUNCTIONS: dict[type, Callable[..., Any]] = {
    ps.Softplus: _softplus,
    ps.Sigmoid: _sigmoid,
    ps.Log1mexp: _log1mexp,
    ps.Clip: np.clip,
    ps.Second: lambda like, value: np.full(np.broadcast(like, value).shape, value),
    ps.TriGamma: lambda x: special.polygamma(1, x),
    ps.Reciprocal: lambda x: 1.0 / x,
    ps.Sqr: lambda x: x * x,
}


def _is_whole(variable: Variable, output: Variable) -> bool:
    return variable.type.broadcastable == output.type.broadcastable


def is_only_condition(node: Apply, variable: Variable) -> bool:
    """Whether a node uses a variable just to choose between branches, which give the shape."""
    switch = (
        isinstance(getattr(node.op, "scalar_op", None), ps.Switch)
        and variable not in node.inputs[1:]
    )
    return switch and any(_is_whole(branch, node.outputs[0]) for branch in node.inputs[1:])


def _spreads_to_few_columns(node: Apply) -> bool:
    shape: Any = getattr(node.outputs[0].type, "shape", ())
    return len(shape) == 2 and len(node.inputs) > 1 and 1 < (shape[1] or 0) <= 8 < (shape[0] or 9)


def _elementwise(node: Apply, args: list[str], bind: Bind) -> str | None:
    op, output = getattr(node.op, "scalar_op", node.op), node.outputs[0]
    kind = type(op)
    # NumPy would take the log of a small integer in half precision.
    dtype = "float64" if output.dtype.startswith("float") else output.dtype
    if kind in (ps.Cast, ps.Identity):
        return f"{args[0]}.astype('{dtype}')"
    if kind is ps.Switch:
        general = f"np.where({', '.join(args)}).astype('{dtype}', copy=False)"
        if not isinstance(node.op, Elemwise):
            return general
        branches = zip(args[1:], node.inputs[1:], strict=True)
        yes, no = (
            arg if _is_whole(var, output) and var.dtype == dtype else general
            for arg, var in branches
        )
        if all(node.inputs[0].type.broadcastable):
            return f"{yes} if {args[0]} else {no}"
        # A condition on the data alone arrives as a plain bool if it is the same in every row.
        return f"{yes} if {args[0]} is True else {no} if {args[0]} is False else {general}"
    if dtype != "bool" and all(variable.dtype != dtype for variable in node.inputs[:2]):
        args = [f"{arg}.astype('{dtype}')" for arg in args]
    if kind in _OPERATORS and _spreads_to_few_columns(node):
        # NumPy is slow along a short last axis. Later results keep the order that this one has.
        function = bind(partial(getattr(np, op.nfunc_spec[0]), order="F"))
        return reduce(lambda left, right: f"{function}({left}, {right})", args)
    if kind in _OPERATORS:
        return f" {_OPERATORS[kind]} ".join(args)
    if kind is ps.Neg:
        return f"-{args[0]}"
    if kind in _FUNCTIONS:
        return f"{bind(_FUNCTIONS[kind])}({', '.join(args)})"
    if spec := getattr(op, "nfunc_spec", None):
        function = bind(resolve_name(spec[0] if "." in spec[0] else f"numpy.{spec[0]}"))
        if len(args) == spec[1]:
            return f"{function}({', '.join(args)})"
        return f"{bind(reduce)}({function}, [{', '.join(args)}])"
    return None


def _index(entries: Sequence[Any], args: list[str]) -> str:
    def text(entry: Any) -> str:
        if isinstance(entry, slice):
            return ":".join(text(part) for part in (entry.start, entry.stop, entry.step))
        return "" if entry is None else args[entry]

    return "".join(f"{text(entry)}, " for entry in entries) or "..."


def _add_at(x: Array, y: Array, index: Array) -> Array:
    return x + np.bincount(index, y, len(x)) if len(index) else x


def _set_at(x: Array, y: Array, index: Any) -> Array:
    x = np.array(x)
    x[index] = y
    return x


def _increment_at(x: Array, y: Array, index: Any) -> Array:
    x = np.array(x)
    x[index] += y
    return x


def _split(axis: int) -> Callable[..., list[Array]]:
    before = (slice(None),) * axis
    return lambda x, sizes: [
        x[*before, a:b] for a, b in pairwise(accumulate(sizes.tolist(), initial=0))
    ]


def _expression(node: Apply, args: list[str], bind: Bind) -> str | None:
    """NumPy source for a node with one output, or None where its own ``perform`` must do."""
    op = node.op
    if isinstance(op, Elemwise | ps.ScalarOp):
        return _elementwise(node, args, bind)
    if isinstance(op, DimShuffle):
        kept = [axis for axis in op.new_order if axis != "x"]
        source = f"{args[0]}.transpose({[*kept, *op.drop]})" if kept != sorted(kept) else args[0]
        if op.drop and kept == sorted(kept):
            source = f"{source}.squeeze({tuple(op.drop)})"
        elif op.drop:
            source = f"{source}[..., {'0, ' * len(op.drop)}]"
        entries = "".join("None, " if axis == "x" else ":, " for axis in op.new_order)
        return f"{source}[{entries}]" if "x" in op.new_order else source
    if isinstance(op, CAReduce) and type(op.scalar_op) in _REDUCTIONS:
        dtype = node.outputs[0].dtype.replace("float32", "float64")
        ufunc = _REDUCTIONS[type(op.scalar_op)]
        return f"{bind(ufunc.reduce)}({args[0]}, {op.axis}, {bind(np.dtype(dtype))})"
    if isinstance(op, Subtensor | AdvancedSubtensor):
        return f"{args[0]}[{_index(op.idx_list, args[1:])}]"
    if isinstance(op, AdvancedIncSubtensor) and _is_scatter_add(node):
        x, y, index = args
        return f"{bind(_add_at)}({x}, {y}, {index} % len({x}) if {index}.min(initial=0) < 0 else {index})"
    if isinstance(op, IncSubtensor):
        index = f"np.s_[{_index(op.idx_list, args[2:])}]"
        return (
            f"{bind(_set_at if op.set_instead_of_inc else _increment_at)}({args[0]}, {args[1]}, "
            f"{index})"
        )
    if isinstance(op, CumOp) and op.axis is not None:
        return (
            f"{bind((np.add if op.mode == 'add' else np.multiply).accumulate)}({args[0]}, "
            f"{op.axis})"
        )
    if isinstance(op, Shape):
        return f"np.array({args[0]}.shape, 'int64')"
    if isinstance(op, math.Dot):
        return f"np.dot({args[0]}, {args[1]})"
    if isinstance(op, basic.MakeVector):
        return f"np.array([{', '.join(args)}], '{op.dtype}')"
    if isinstance(op, basic.Join):
        return f"np.concatenate([{', '.join(args)}], {op.axis})"
    if isinstance(op, basic.Alloc):
        return f"np.full([{', '.join(args[1:])}], {args[0]})"
    if isinstance(op, basic.AllocEmpty):
        return f"np.zeros([{', '.join(args)}], '{op.dtype}')"
    if isinstance(op, Reshape):
        return f"{args[0]}.reshape({args[1]})"
    if isinstance(op, Shape_i):
        return f"np.int64({args[0]}.shape[{op.i}])"
    if isinstance(op, basic.ScalarFromTensor):
        return f"{args[0]}[()]"
    if isinstance(op, basic.TensorFromScalar):
        return f"np.asarray({args[0]})"
    if isinstance(op, SpecifyShape | ViewOp | DeepCopyOp):
        return args[0]
    return None


def _is_scatter_add(node: Apply) -> bool:
    op = node.op
    return (
        not (op.set_instead_of_inc or op.ignore_duplicates)
        and op.idx_list == (0,)
        and all(variable.type.broadcastable == (False,) for variable in node.inputs)
        and node.inputs[0].dtype == "float64"
        and node.inputs[2].dtype.startswith("int")
    )


def is_dense(variable: Variable) -> bool:
    return isinstance(variable.type, TensorType) and not isinstance(variable.type, SparseTensorType)


def _scalar_loop(op: ScalarLoop) -> Callable[..., Sequence[Any]]:
    """A series, such as a gamma CDF's derivative in its shape, summed for all elements at once."""
    step, n_states = interpret(op.inputs, op.outputs), len(op.outputs) - op.is_while

    def loop(n_steps: Array, *values: Array) -> Sequence[Any]:
        n_steps, *state = np.broadcast_arrays(n_steps, *values)
        state, fixed, done = state[:n_states], state[n_states:], np.zeros(n_steps.shape, bool)
        for count in range(int(n_steps.max(initial=0))):
            active = ~done & (count < n_steps)
            if not active.any():
                break
            updated = step(*state, *fixed)
            state = [np.where(active, new, old) for new, old in zip(updated, state, strict=False)]
            done = done | (active & updated[-1]) if op.is_while else done
        return [*state, done | (n_steps == 0)] if op.is_while else state

    return loop


def node_function(node: Apply) -> Callable[..., Sequence[Any]]:
    """A function from a node's input values to the list of its output values."""
    op = node.op
    if isinstance(op, OpFromGraph):
        return interpret(op.fgraph.inputs, op.fgraph.outputs)
    if isinstance(getattr(op, "scalar_op", None), ScalarLoop):
        return _scalar_loop(op.scalar_op)
    if isinstance(op, basic.Split):
        return _split(op.axis % node.inputs[0].ndim)
    if isinstance(op, RandomVariable):
        dtype = node.outputs[1].dtype

        def draw(rng: np.random.Generator, size: Array | None, *params: Array) -> list[Any]:
            shape = None if size is None else tuple(size)
            return [rng, np.asarray(op.rng_fn(rng, *params, shape), dtype)]

        return draw
    dtypes = [var.dtype if is_dense(var) else None for var in node.inputs]
    loop = _compile_alone(node) if isinstance(op, Scan) else None

    def perform(*values: Any) -> Sequence[Any]:
        inputs = [np.asarray(v, t) if t else v for v, t in zip(values, dtypes, strict=True)]
        if loop:
            return loop(*inputs)
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        op.perform(node, inputs, storage)
        return [cell[0] for cell in storage]

    return perform


def _compile_alone(node: Apply) -> Callable[..., Sequence[Any]]:
    # A loop in a density runs too often for Python; one that draws numbers does not repay Numba.
    draws = any(isinstance(variable.type, RandomGeneratorType) for variable in node.inputs)
    inputs = [variable.type() for variable in node.inputs]
    outputs = node.op.make_node(*inputs).outputs
    return pytensor.function(
        inputs, outputs, mode="FAST_COMPILE" if draws else "NUMBA", on_unused_input="ignore"
    )


def interpret(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., list[Any]]:
    """A Python function that computes ``outputs`` from the values of ``inputs``."""
    namespace: dict[str, Any] = {"np": np}
    names = {variable: f"i{k}" for k, variable in enumerate(inputs)}
    lines = [f"def run({', '.join(f'i{k}' for k in range(len(inputs)))}):"]

    def bind(value: Any) -> str:
        namespace[name := f"c{len(namespace)}"] = value
        return name

    def name_of(variable: Variable) -> str:
        if variable not in names:
            data = variable.data if isinstance(variable, Constant) else variable.get_value()
            if isinstance(data, np.ndarray) and data.dtype.kind == "f":
                data = data.astype(float, copy=False)
            names[variable] = bind(data[()] if isinstance(data, np.ndarray) else data)
        return names[variable]

    nodes = list(toposort(outputs, blockers=inputs))
    last_use = {variable: node for node in nodes for variable in node.inputs if variable.owner}
    kept = {*inputs, *outputs}
    for node in nodes:
        args = [name_of(variable) for variable in node.inputs]
        targets = [f"v{len(lines)}_{k}" for k in range(len(node.outputs))]
        source = _expression(node, args, bind) if len(targets) == 1 else None
        if source is None:
            lines.append(f" {', '.join(targets)}, = {bind(node_function(node))}({', '.join(args)})")
        else:
            lines.append(f" {targets[0]} = {source}")
        for variable, target in zip(node.outputs, targets, strict=True):
            names.setdefault(variable, target)
        # Freeing each array after its last use keeps large data in cache and memory flat.
        dead = {names[var] for var in node.inputs if last_use.get(var) is node and var not in kept}
        if dead:
            lines.append(f" del {', '.join(dead)}")
    lines.append(f" return [{', '.join(name_of(variable) for variable in outputs)}]")
    exec("\n".join(lines), namespace)
    return namespace["run"]
