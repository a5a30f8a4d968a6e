"""A launch's key figures, and its place on a roofline."""

from bot.analysis.launch.counters import Counters
from bot.analysis.launch.floor import PRECISIONS, tensor_load, tensor_rates
from bot.analysis.launch.hardware import OCCUPANCY_LIMITS, Unit, busy_units, occupancy_limit
from bot.analysis.launch.time_model import measured_overhead_ns
from bot.analysis.models import Glance, Roof, Roofline
from bot.reports.models import Launch
from bot.reports.ncu.metrics import Metric

# A precision that is used this little beside the main one would only clutter the chart.
_SIDE_SHOW = 0.05
# The compiler also sets constants and converts with FP16 instructions, some on the tensor pipe.
_REAL_FP16_LOAD, _REAL_TENSOR_LOAD = 0.1, 0.02


def glance(launch: Launch) -> Glance:
    counters = Counters(launch)
    limit, clusters = occupancy_limit(counters), round(counters[Metric.CLUSTER_BLOCKS])
    figure = launch.metrics.get
    registers, rate = figure(Metric.REGISTERS), figure(Metric.DRAM_BYTES_PER_S)
    shared = [
        x for x in map(figure, (Metric.SHARED_STATIC, Metric.SHARED_DYNAMIC)) if x is not None
    ]
    return Glance(
        grid=launch.grid,
        block=launch.block,
        waves=figure(Metric.WAVES),
        registers=None if registers is None else round(registers),
        shared_bytes=round(sum(shared)) if shared else None,
        achieved_occupancy=figure(Metric.ACHIEVED_OCCUPANCY),
        theoretical_occupancy=figure(Metric.THEORETICAL_OCCUPANCY),
        dram_gb_per_s=None if rate is None else rate / 1e9,
        l1_hit_rate=figure(Metric.L1_HIT_RATE),
        l2_hit_rate=figure(Metric.L2_HIT_RATE),
        cluster_size=clusters if clusters > 1 else None,
        most_clusters=round(counters[Metric.MOST_CLUSTERS]) or None if clusters > 1 else None,
        occupancy_limit=limit and OCCUPANCY_LIMITS[limit],
        blocks_per_sm=round(counters[limit]) if limit else None,
        overhead_ns=measured_overhead_ns(counters),
    )


def _tensor_roof(counters: Counters, busy: float) -> Roof | None:
    rates = tensor_rates(counters)
    label, achieved = max(rates, key=rates.__getitem__), sum(rates.values())
    if not achieved or not busy:
        return None
    return Roof(name=f"Tensor {label}", peak_flops=achieved / busy, achieved_flops=achieved)


def roofline(counters: Counters) -> Roofline | None:
    clock = counters[Metric.CLOCK]
    roofs = [
        Roof(name=name, peak_flops=2 * counters[peak] * scale, achieved_flops=operations * scale)
        for name, (peak, fused, adds, multiplies, width) in PRECISIONS.items()
        if (operations := counters.total(fused, fused, adds, multiplies))
        and counters[peak]
        and (scale := clock * width)
    ]
    roofs = [
        x for x in roofs if x.name != "FP16" or x.achieved_flops >= _REAL_FP16_LOAD * x.peak_flops
    ]
    tensor_busy = busy_units(counters)[Unit.TENSOR]
    if tensor := _tensor_roof(counters, tensor_load(counters)):
        roofs.append(tensor)
    elif tensor_busy >= _REAL_TENSOR_LOAD:
        return None  # most of its arithmetic would be missing

    peak_bytes = counters[Metric.DRAM_PEAK_BYTES] * counters[Metric.DRAM_CLOCK]
    if not (roofs and peak_bytes and counters[Metric.DRAM_BYTES_PER_S]):
        return None
    roofs.sort(key=lambda roof: roof.achieved_flops / roof.peak_flops, reverse=True)
    least = _SIDE_SHOW * roofs[0].achieved_flops
    return Roofline(
        peak_bytes_per_s=peak_bytes,
        achieved_bytes_per_s=counters[Metric.DRAM_BYTES_PER_S],
        roofs=[roof for roof in roofs if roof.achieved_flops >= least],
    )
