"""Tapes as machine code, through LLVM. It gives the same bits as the kernel's own reading of them.

The code is made from a tape's operation and register numbers alone.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock

from netfit_engine.equations.kernel import OPERATIONS, PROLOGUE, Tapes

_FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tan", "atan", "tanh")
_CHAIN = """\
{r}a = fcmp oeq double {a}, 0.0
{r}b = fcmp oeq double {b}, 0.0
{r}z = or i1 {r}a, {r}b
{r}p = fmul double {a}, {b}
"""
_EXTREME = """ double {a}, {b}
{r}n = fcmp uno double {a}, 0.0
{r}k = or i1 {r}t, {r}n
{r} = select i1 {r}k, double {a}, double {b}"""
_TRUTH = " double {a}, {b}\n{r} = select i1 {r}t, double 1.0, double 0.0"
_FORMS = {
    **{name: f"{{r}} = f{name} double {{a}}, {{b}}" for name in ("add", "sub", "mul", "div")},
    **{name: f"{{r}} = call double @llvm.{name}.f64(double {{a}})" for name in _FUNCTIONS},
    "pow": "{r} = call double @llvm.pow.f64(double {a}, double {b})",
    "abs": "{r} = call double @llvm.fabs.f64(double {a})",
    "mul_add": "{r}p = fmul double {a}, {b}\n{r} = fadd double {r}p, {c}",
    "chain": _CHAIN + "{r} = select i1 {r}z, double 0.0, double {r}p",
    "chain_add": _CHAIN
    + "{r}s = fadd double {r}p, {c}\n{r} = select i1 {r}z, double {c}, double {r}s",
    "neg": "{r} = fneg double {a}",
    "copy": "{r} = bitcast double {a} to double",
    "min": "{r}t = fcmp ole" + _EXTREME,
    "max": "{r}t = fcmp oge" + _EXTREME,
    "less": "{r}t = fcmp olt" + _TRUTH,
    "at_most": "{r}t = fcmp ole" + _TRUTH,
    "equal": "{r}t = fcmp oeq" + _TRUTH,
    "where": "{r}t = fcmp une double {a}, 0.0\n{r} = select i1 {r}t, double {b}, double {c}",
    "sign": """\
{r}t = fcmp one double {a}, 0.0
{r}s = call double @llvm.copysign.f64(double 1.0, double {a})
{r} = select i1 {r}t, double {r}s, double {a}""",
    "finite": """\
{r}z = fsub double {a}, {a}
{r}t = fcmp ord double {r}z, 0.0
{r} = select i1 {r}t, double {a}, double 0.0""",
}


def compiled(tapes: Tapes, level: int) -> Any:
    """Fills the tapes' `addresses`, which are valid for as long as the result is kept."""
    lines = [line for tape in range(PROLOGUE) for line in _function(tapes, tape)]
    lines += [f"declare double @llvm.{name}.f64(double)" for name in (*_FUNCTIONS, "fabs")]
    lines += [f"declare double @llvm.{name}.f64(double, double)" for name in ("pow", "copysign")]
    with global_compiler_lock:  # LLVM's context is shared with numba
        host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
        machine = binding.Target.from_default_triple().create_target_machine(*host, level, jit=True)
        engine = binding.create_mcjit_compiler(binding.parse_assembly("\n".join(lines)), machine)
        engine.finalize_object()
        tapes.addresses[:PROLOGUE] = [
            engine.get_function_address(f"tape{n}") for n in range(PROLOGUE)
        ]
    return engine


def _function(tapes: Tapes, tape: int) -> Iterator[str]:
    code = tapes.code[tapes.code_bounds[tape] : tapes.code_bounds[tape + 1]].tolist()
    results = set(
        tapes.results[tapes.result_bounds[tape] : tapes.result_bounds[tape + 1], 0].tolist()
    )
    known = set()
    yield f"define void @tape{tape}(ptr noalias %registers) nounwind {{"
    for operation, result, *sources in code:
        for source in sources:
            if source not in known:
                known.add(source)
                yield f"%at{source} = getelementptr double, ptr %registers, i64 {source}"
                yield f"%r{source}. = load double, ptr %at{source}"
        known.add(result)
        r, a, b, c = (f"%r{register}." for register in (result, *sources))
        yield _FORMS[OPERATIONS[operation]].format(r=r, a=a, b=b, c=c)
        if result in results:
            yield f"%at{result} = getelementptr double, ptr %registers, i64 {result}"
            yield f"store double {r}, ptr %at{result}"
    yield "ret void\n}"
