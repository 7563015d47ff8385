#!/usr/bin/env python3
"""Turns weft_bench's JSON into Markdown tables and, with matplotlib, a chart."""

import argparse
import json
import math
import re
import statistics
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

UNFUSED = "weft_unfused"
ABLATED = "weft_without_"

# Threads that wait for a core this much of the time were sharing it, so the time means little.
DISTURBED_SHARE = 0.1

LEGEND = """\
Times are medians; ± is half the interquartile range. Ratio is the fastest rival's time over weft's.
Unfused and Others are the same for `fuse = false` and for the fastest contender that is not weft.
Roofline is the time of weft's FLOPs at peak rate, or of a bare read of its memory, over its time.
Only weft and the peer of token_norm_expert leave the padded positions out of a product.
A ? marks a disturbed time or ratio: threads had to queue for a core.\
"""


@dataclass
class Timing:
    """One contender's rounds, with the counters that it reported."""

    name: str
    counters: dict[str, Any]
    seconds: list[float] = field(default_factory=list)
    queued_shares: list[float] = field(default_factory=list)
    least_seconds: float = math.inf

    def add(self, run: dict[str, Any], clock: str) -> None:
        self.seconds.append(run[clock] / 1e6)
        self.queued_shares.append(run["queued_seconds"] * 1e6 / run["real_time"])
        self.least_seconds = min(self.least_seconds, run.get("roofline_seconds", math.inf))

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def disturbed(self) -> bool:
        return statistics.median(self.queued_shares) > DISTURBED_SHARE

    def __str__(self) -> str:
        scale, unit = (1e3, "ms") if self.median >= 1e-3 else (1e6, "µs")
        value = self.median * scale
        text = f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"
        if len(self.seconds) > 1:
            low, _, high = statistics.quantiles(self.seconds, n=4, method="inclusive")
            text += f" ±{(high - low) / 2 / self.median:.0%}"
        return f"{text} ?" if self.disturbed else text


def fastest(timings: Iterable[Timing]) -> Timing | None:
    return min(timings, key=lambda timing: timing.median, default=None)


@dataclass
class Heat:
    """One workload on one thread count."""

    workload: str
    threads: int
    timings: dict[str, Timing] = field(default_factory=dict)

    @property
    def weft(self) -> Timing:
        return self.timings["weft"]

    @property
    def rival(self) -> Timing | None:
        return fastest(t for t in self.timings.values() if t.counters["rival"])

    @property
    def outsider(self) -> Timing | None:
        return fastest(t for t in self.timings.values() if not t.name.startswith("weft"))

    @property
    def target(self) -> float:
        return float(self.weft.counters["target"])

    @property
    def ratio(self) -> float | None:
        return self.rival.median / self.weft.median if self.rival else None

    @property
    def missed(self) -> bool:
        return self.ratio is not None and self.ratio < self.target


def read_heats(runs: list[dict[str, Any]], clock: str) -> tuple[list[Heat], list[str]]:
    """The heats in which weft was timed, and a line for each contender that failed."""
    heats: dict[tuple[str, str], Heat] = {}
    failures = set()
    for run in runs:
        if run.get("error_occurred"):
            failures.add(f"FAILED {run['name']}: {run['error_message']}")
        elif run["run_type"] == "iteration":
            workload, threads, name = run["name"].split("/")
            heat = heats.setdefault((workload, threads), Heat(workload, int(threads.split(":")[1])))
            heat.timings.setdefault(name, Timing(name, run)).add(run, clock)
    return [heat for heat in heats.values() if "weft" in heat.timings], sorted(failures)


def table(header: list[str], rows: list[list[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def scratch(timing: Timing) -> str:
    return f"{timing.counters.get('scratch_bytes', 0) / 1024:.0f} KiB"


def ratio_row(heat: Heat) -> list[str]:
    def over_weft(timing: Timing | None) -> str:
        if not timing:
            return ""
        mark = " ?" if timing.disturbed or heat.weft.disturbed else ""
        return f"{timing.median / heat.weft.median:.2f}{mark}"

    least = heat.weft.least_seconds
    return [
        heat.workload,
        str(heat.threads),
        over_weft(heat.rival),
        f"{heat.target:.2f}{' MISS' if heat.missed else ''}",
        str(heat.weft),
        f"{heat.rival.name} {heat.rival}" if heat.rival else "",
        over_weft(heat.timings.get(UNFUSED)),
        over_weft(heat.outsider),
        f"{least / heat.weft.median:.0%}" if least < math.inf else "",
        scratch(heat.weft),
    ]


def ratio_table(heats: list[Heat]) -> str:
    header = ["Workload", "Threads", "Ratio", "Target", "weft", "Fastest rival"]
    header += ["Unfused", "Others", "Roofline", "Scratch"]
    verdicts = Counter(
        "disturbed"
        if heat.weft.disturbed or rival.disturbed
        else "missed"
        if heat.missed
        else "met"
        for heat in heats
        if (rival := heat.rival)
    )
    summary = ", ".join(f"{verdicts[word]} {word}" for word in ("met", "missed", "disturbed"))
    return f"{table(header, [ratio_row(heat) for heat in heats])}\n\nTargets: {summary}."


def scaling_row(small: Heat, large: Heat) -> list[str]:
    def growth(before: Timing | None, after: Timing | None) -> str:
        return f"{after.median / before.median:.1f}" if before and after else ""

    return [
        small.workload.removeprefix("scale_").removesuffix("_1x"),
        str(small.threads),
        f"{large.weft.counters['flops'] / small.weft.counters['flops']:.1f}",
        growth(small.weft, large.weft),
        growth(small.outsider, large.outsider),
        f"{small.weft} to {large.weft}",
        f"{scratch(small.weft)} to {scratch(large.weft)}",
    ]


def scaling_table(heats: list[Heat]) -> str:
    by_name = {(heat.workload, heat.threads): heat for heat in heats}
    rows = [
        scaling_row(small, large)
        for (name, threads), large in by_name.items()
        if name.endswith("_10x") and (small := by_name.get((name[:-3] + "1x", threads)))
    ]
    header = ["Workload", "Threads", "FLOPs grow", "Time grows", "A peer's grows", "weft"]
    return table([*header, "Scratch"], rows)


def ablation_table(heats: list[Heat]) -> str:
    """Where each mechanism gains most, by what it gains in at least three rounds of four."""
    gains: dict[str, list[tuple[float, str]]] = {}
    for heat in heats:
        for name, timing in heat.timings.items():
            if name.startswith(ABLATED):
                rounds = zip(timing.seconds, heat.weft.seconds, strict=False)
                ratios = sorted(without / whole for without, whole in rounds)
                gain = ratios[len(ratios) // 4] - 1
                where = f"{heat.workload}/{heat.threads}"
                gains.setdefault(name.removeprefix(ABLATED), []).append((gain, where))
    rows = [
        [name, ", ".join(f"{gain:+.0%} {where}" for gain, where in sorted(found, reverse=True)[:3])]
        for name, found in gains.items()
    ]
    return table(["Mechanism", "Time without it, where it gains most"], rows) if rows else ""


def section(heats: list[Heat], prefix: str) -> list[Heat]:
    return [heat for heat in heats if heat.workload.startswith(prefix)]


def headline(heats: list[Heat]) -> list[Heat]:
    return [heat for heat in heats if not heat.workload.startswith(("sweep_", "scale_"))]


def markdown(context: dict[str, Any], heats: list[Heat]) -> str:
    parts = []
    if heats:
        facts = ["cpu", "compiler", "onednn", "openblas", "eigen"]
        facts += [key for key in context if key.startswith("peak")]
        lines = [f"- {key}: {context[key]}" for key in facts]
        lines.append(f"- weft's instruction set: {heats[0].weft.counters.get('label', 'unknown')}")
        parts += ["\n".join(lines), LEGEND]
    if chosen := headline(heats):
        parts += ["### Targets", ratio_table(chosen)]
    if chosen := section(heats, "sweep_"):
        parts += ["### Awkward shapes", ratio_table(chosen)]
    if chosen := section(heats, "scale_"):
        parts += ["### Ten times the size", scaling_table(chosen)]
    if ablations := ablation_table(heats):
        parts += ["### Mechanisms", ablations]
    return "\n\n".join(parts)


def chart_groups(heats: list[Heat]) -> dict[str, dict[int, list[float]]]:
    """The ratios to outside peers by thread count, with sizes merged, best first."""
    groups: dict[str, dict[int, list[float]]] = {}
    for heat in headline(heats):
        family = re.match(r"gemm_f\d+|elementwise|polynomial|adam(?=_)|two_sums|.*", heat.workload)
        if family and heat.outsider:
            ratios = groups.setdefault(family[0], {}).setdefault(heat.threads, [])
            ratios.append(heat.outsider.median / heat.weft.median)
    typical = {
        name: statistics.geometric_mean(chain(*own.values())) for name, own in groups.items()
    }
    return {name: groups[name] for name in sorted(groups, key=lambda name: -typical[name])}


def draw_chart(context: dict[str, Any], heats: list[Heat], path: Path) -> None:
    from matplotlib import rc_context  # The tables need only the standard library.
    from matplotlib.figure import Figure

    groups = chart_groups(heats)
    counts = sorted({threads for own in groups.values() for threads in own})
    if not counts:
        raise ValueError("there are no ratios to draw")
    figure = Figure(figsize=(8, 1.5 + 0.19 * len(groups)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(counts)
    for place, threads in enumerate(counts):
        ratios = [statistics.geometric_mean(own.get(threads, [1])) for own in groups.values()]
        rows = [row - 0.4 + height * (place + 0.5) for row in range(len(groups))]
        label = f"{threads} thread{'s' if threads > 1 else ''}"
        color = ["#1f5f99", "#7fb5de", "#e0a040", "#70a870"][place % 4]
        axes.barh(rows, [ratio - 1 for ratio in ratios], height, left=1, color=color, label=label)
    axes.axvline(1, color="#333333", linewidth=1)
    axes.set_xscale("log")  # So that a loss looks as large as the same gain.
    ticks = [0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 8]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.minorticks_off()
    axes.grid(color="#e4e4e4")
    axes.set_axisbelow(True)
    axes.set_yticks(range(len(groups)), list(groups), fontsize=8)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_xlabel("Fastest peer's time over weft's (above 1, weft is faster)")
    peers = f"oneDNN {context['onednn']}, {' '.join(context['openblas'].split()[:2])}"
    figure.suptitle(f"{context['cpu']}; {peers}, Eigen {context['eigen']}", fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right")
    with rc_context({"svg.hashsalt": "weft"}):  # The same figures give the same file.
        figure.savefig(path, dpi=130, metadata={"Date": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file that scripts/bench wrote")
    parser.add_argument("--chart", type=Path, help="also draw this .svg or .png file")
    parser.add_argument(
        "--clock",
        choices=["real_time", "cpu_time"],
        default="real_time",
        help="cpu_time is the calling thread's: steadier on a busy machine, right for one thread",
    )
    arguments = parser.parse_args()
    try:
        results = json.loads(arguments.results.read_text())
        heats, failures = read_heats(results["benchmarks"], arguments.clock)
        print(markdown(results["context"], heats) or "weft was not timed.", *failures, sep="\n")
        if arguments.chart:
            draw_chart(results["context"], heats, arguments.chart)
    except (OSError, ValueError, KeyError, ImportError) as error:
        sys.exit(f"error: cannot report on {arguments.results}: {type(error).__name__}: {error}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
