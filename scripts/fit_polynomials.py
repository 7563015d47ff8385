#!/usr/bin/env python3
"""Fits the polynomials of the vector maths functions and prints their header. Needs mpmath.

scripts/fit_polynomials.py | clang-format > backend/include/weft/backend/simd/coefficients.hpp
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import mpmath as mp

mp.mp.dps = 60
GRID_POINTS = 300
MAX_EXCHANGES = 30
PRECISION = {"float": 24, "double": 53}

Real: TypeAlias = mp.mpf
Function = Callable[[Real], Real]


@dataclass
class Table:
    """A polynomial P that minimises the largest |P - target| * weight on an interval."""

    name: str
    meaning: str
    interval: tuple[float, float]
    target: Function
    weight: Function
    terms: dict[str, int]


def minimax(xs: list[Real], ys: list[Real], weights: list[Real], terms: int) -> list[Real]:
    """Remez's exchange algorithm on a grid. Returns coefficients, lowest power first."""
    nodes = [(2 * i + 1) * len(xs) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        rows = [
            [xs[node] ** power for power in range(terms)] + [(-1) ** i / weights[node]]
            for i, node in enumerate(nodes)
        ]
        *fit, level = mp.lu_solve(rows, [ys[node] for node in nodes])
        errors = [(evaluate(fit, x) - y) * w for x, y, w in zip(xs, ys, weights, strict=True)]
        if max(map(abs, errors)) <= 1.001 * abs(level):
            return list(fit)
        nodes = alternating_peaks(errors, terms + 1, (1 - 1e-12) * abs(level))
    raise ArithmeticError("the fit did not converge")


def alternating_peaks(errors: list[Real], count: int, least: Real) -> list[int]:
    """The indices of `count` peaks of alternating sign, none below `least`, with the highest."""
    runs = groupby(
        (i for i, e in enumerate(errors) if abs(e) >= least), key=lambda i: errors[i] > 0
    )
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def evaluate(coefficients: list[Real], x: Real) -> Real:
    total = Real(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def fit_rounded(table: Table, real: str) -> tuple[list[Real], Real]:
    """Rounds one coefficient at a time, refitting the rest to absorb the rounding error."""
    low, high = table.interval
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    xs = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    ys = [table.target(x) for x in xs]
    weights = [table.weight(x) for x in xs]
    coefficients = []
    for terms in range(table.terms[real], 0, -1):
        exact = minimax(xs, ys, weights, terms)[0]
        with mp.workprec(PRECISION[real]):
            coefficients.append(+exact)
        ys = [(y - coefficients[-1]) / x for x, y in zip(xs, ys, strict=True)]
        weights = [w * abs(x) for x, w in zip(xs, weights, strict=True)]
    return coefficients, max(abs(y) * w for y, w in zip(ys, weights, strict=True))


def odd_series(function: Function) -> Function:
    """P such that function(x) = x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def scaled_normal_tail(u: Real) -> Real:
    a = 4 * (1 + u) / (1 - u)
    return mp.ncdf(-a) * mp.exp(a * a / 2) * (a + 4)


LN2 = 0.6935  # a little over, since the range reduction rounds
ATANH_LIMIT = 0.02944  # ((sqrt 2 - 1) / (sqrt 2 + 1))^2

TABLES = [
    Table(
        "exp",
        "exp(r) = 1 + r + r^2 P(r) for |r| <= ln 2",
        (-LN2, LN2),
        lambda r: (mp.exp(r) - 1 - r) / r**2,
        lambda r: r**2 / mp.exp(r),
        {"float": 6, "double": 12},
    ),
    Table(
        "exp2",
        "2^r = 1 + r P(r) for |r| <= 1/2",
        (-0.5, 0.5),
        lambda r: (2**r - 1) / r,
        lambda r: abs(r) / 2**r,
        {"float": 5},
    ),
    Table(
        "exp_ratio",
        "exp(r) = (R + r) / (R - r), with R = 2 + r^2 P(r^2), for |r| <= ln 2 / 2",
        (0, LN2**2 / 4),
        lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2) - 2) / z,
        lambda z: z * mp.sqrt(z) / 2,
        {"float": 2, "double": 5},
    ),
    Table(
        "precise_exp",
        "exp(r) = 1 + r + r^2 / 2 + r^3 P(r) for |r| <= ln 2",
        (-LN2, LN2),
        lambda r: (mp.exp(r) - 1 - r - r**2 / 2) / r**3,
        lambda r: abs(r) ** 3 / mp.exp(r),
        {"double": 12},
    ),
    Table(
        "log",
        "2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 0.1716",
        (0, ATANH_LIMIT),
        lambda z: 2 * odd_series(mp.atanh)(z),
        lambda z: z / 2,
        {"float": 3, "double": 7},
    ),
    Table(
        "precise_log",
        "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) for |s| <= 0.1716",
        (0, ATANH_LIMIT),
        lambda z: 2 * (odd_series(mp.atanh)(z) - Real(1) / 3) / z,
        lambda z: z**2 / 2,
        {"double": 8},
    ),
    Table(
        "expm1",
        "exp(r) - 1 = r + r^2 P(r) for |r| <= ln 2",
        (-LN2, LN2),
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        {"float": 7, "double": 13},
    ),
    Table(
        "sin",
        "sin(r) = r + r^3 P(r^2) for |r| <= 0.8",
        (0, 0.8**2),
        odd_series(mp.sin),
        lambda z: z,
        {"float": 3, "double": 6},
    ),
    Table(
        "cos",
        "cos(r) = 1 + r^2 P(r^2) for |r| <= 0.8",
        (0, 0.8**2),
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z,
        {"float": 4, "double": 7},
    ),
    Table(
        "atan",
        "atan(t) = t + t^3 P(t^2) for |t| <= 1",
        (0, 1),
        odd_series(mp.atan),
        lambda z: z,
        {"float": 8, "double": 20},
    ),
    Table(
        "tanh",
        "tanh(x) = x + x^3 P(x^2) for |x| <= 0.625",
        (0, 0.625**2),
        odd_series(mp.tanh),
        lambda z: z,
        {"float": 5, "double": 11},
    ),
    Table(
        "erf",
        "erf(x) = x + x P(x^2) for |x| <= 1",
        (0, 1),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: Real(1),
        {"float": 7, "double": 12},
    ),
    Table(
        "erf_tail",
        "erf(x) = 1 - exp(P(x - 1)) for 1 <= x <= 6",
        (0, 5),
        lambda t: mp.log(mp.erfc(t + 1)),
        lambda t: mp.erfc(t + 1) + 1e-16,
        {"float": 7, "double": 17},
    ),
    Table(
        "log2_normal_tail",
        "Phi(-a) = 2^P(a) for 0 <= a <= 6, loosely where Phi is tiny",
        (0, 6),
        lambda a: mp.log(mp.ncdf(-a), 2),
        lambda a: mp.ncdf(-a) * (1 + a) + 1e-5,
        {"float": 9},
    ),
    Table(
        "normal_tail",
        "Phi(-a) = exp(-a^2 / 2) P((a - 4) / (a + 4)) / (a + 4) for 0 <= a <= 39",
        (-1, 35 / 43),
        scaled_normal_tail,
        lambda u: 1 / scaled_normal_tail(u),
        {"double": 23},
    ),
]


def print_table(table: Table) -> None:
    print(f"/// {table.meaning}.")
    print(f"struct {table.name} {{")
    for real in table.terms:
        coefficients, error = fit_rounded(table, real)
        literal = "{:.8e}F" if real == "float" else "{:.16e}"
        values = ", ".join(literal.format(float(c)) for c in coefficients)
        print(f"  // Weighted error {float(error):.1e}")
        print(f"  static constexpr {real} {real}s[] = {{{values}}};")
    print("};\n")


def main() -> None:
    print("// The polynomials P of the vector maths functions, lowest power first.")
    print("// Generated by scripts/fit_polynomials.py.")
    print("#pragma once\n\nnamespace weft::detail::coefficients {\n")
    for table in TABLES:
        print_table(table)
    print("}  // namespace weft::detail::coefficients")


if __name__ == "__main__":
    main()
