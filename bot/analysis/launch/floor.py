"""The least time that a launch's bytes and its arithmetic need, at the device's peaks."""

from bot.analysis.launch.code.mix import widening_part
from bot.analysis.launch.counters import Counters, ratio
from bot.analysis.models import Floor
from bot.reports.ncu.metrics import TENSOR_PEAKS, TENSOR_RATES, Metric
from bot.reports.ncu.tables import COMPUTE_ROW, THROUGHPUT

# The peak of fused multiply-adds, the three counts, and how many values one instruction handles.
PRECISIONS = {
    "FP32": (Metric.FP32_PEAK, Metric.FP32_FUSED, Metric.FP32_ADDS, Metric.FP32_MULTIPLIES, 1),
    "FP64": (Metric.FP64_PEAK, Metric.FP64_FUSED, Metric.FP64_ADDS, Metric.FP64_MULTIPLIES, 1),
    "FP16": (Metric.FP16_PEAK, Metric.FP16_FUSED, Metric.FP16_ADDS, Metric.FP16_MULTIPLIES, 2),
}
# From here on a launch is not called healthy, however busy some unit is.
FAR_ABOVE = 2.0


def tensor_rates(counters: Counters) -> dict[str, float]:
    """Operations a second, by format."""
    return {label: max(counters[name] for name in names) for label, names in TENSOR_RATES.items()}


def tensor_load(counters: Counters) -> float:
    """The part of the launch that its matrix products would take at the dense peak."""
    busy = counters.tensor_math
    load = 0.0
    for label, names in TENSOR_RATES.items():
        name = max(names, key=counters.__getitem__)
        # ncu's peak assumes sparsity. Where a GPU has none, `busy` is the smaller and stands.
        is_dense = label == "FP64" or name.endswith("sparsity_off")
        peak = counters[TENSOR_PEAKS[name]] * counters[Metric.CLOCK] / (1 if is_dense else 2)
        load += ratio(counters[name], peak)
    return min(busy, load) or busy or load


def _needed_part_of_dram(counters: Counters) -> float:
    """What excess sectors and spills add is no part of the work."""
    moved = counters.total(Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS)
    if not (moved and counters[Metric.IDEAL_SECTORS]):
        return 1.0
    excess = counters[Metric.SECTORS] - counters[Metric.IDEAL_SECTORS]
    unexplained = moved - counters[Metric.IDEAL_SECTORS] - counters.tma_sectors
    return 1 - ratio(min(excess + counters.local_l2_sectors, unexplained), moved)


def _arithmetic_loads(counters: Counters, doubles_as_floats: bool) -> dict[str, float]:
    issued = {name: counters.total(*metrics[1:4]) for name, metrics in PRECISIONS.items()}
    issued["FP16"] -= counters[Metric.FP16_ADDS] * widening_part(counters.launch)
    if doubles_as_floats:
        issued["FP32"] += issued.pop("FP64")
    loads = {
        name: ratio(each_cycle, peak)
        for name, each_cycle in issued.items()
        if (peak := counters[PRECISIONS[name][0]])
    }
    if counters.uses_tensor_cores:
        rates = tensor_rates(counters)
        label = f"Tensor {max(rates, key=rates.__getitem__)}" if any(rates.values()) else "Tensor"
        loads[label] = tensor_load(counters)
    return loads


def floor(counters: Counters, *, doubles_as_floats: bool = False) -> Floor | None:
    """None where the file lacks the DRAM traffic, or nothing was moved or computed."""
    duration_ns, rate = counters.launch.duration_ns, counters[Metric.DRAM_BYTES_PER_S]
    peak = counters[Metric.DRAM_PEAK_BYTES] * counters[Metric.DRAM_CLOCK]
    is_rated = peak and Metric.DRAM_BYTES_PER_S in counters
    if not duration_ns or not (is_rated or Metric.DRAM in counters):
        return None
    needed = _needed_part_of_dram(counters)
    dram_load = ratio(rate, peak) if is_rated else counters.share(Metric.DRAM)
    loads = _arithmetic_loads(counters, doubles_as_floats)
    precision = max(loads, key=loads.__getitem__, default=None)
    moved = rate * duration_ns / 1e9 * needed
    found = Floor(
        memory_ns=dram_load * needed * duration_ns,
        arithmetic_ns=loads[precision] * duration_ns * counters.clock_part if precision else None,
        bytes=moved if Metric.DRAM_BYTES_PER_S in counters else None,
        precision=precision if precision and loads[precision] else None,
    )
    # Busy pipes whose work the file does not count could be the larger part.
    is_meaningful = precision is not None or dram_load >= counters.share(THROUGHPUT[COMPUTE_ROW])
    return found if found.ns and is_meaningful else None


def is_far_above(counters: Counters) -> bool:
    found = floor(counters)
    return bool(found and (counters.launch.duration_ns or 0) >= FAR_ABOVE * found.ns)


def most_saved(counters: Counters, least: Floor | None) -> float:
    """The share of the launch that lies above its floor, at the GPU's own clock."""
    own_ns = (counters.launch.duration_ns or 0) * counters.clock_part
    return 1 - ratio(least.ns, own_ns) if least else 1.0
