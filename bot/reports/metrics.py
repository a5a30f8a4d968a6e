"""The Nsight Compute metrics that the analysis reads. A reader need keep no others."""

from enum import StrEnum

_BUSY = ".avg.pct_of_peak_sustained_elapsed"
_BUSIEST = ".max.pct_of_peak_sustained_elapsed"


class Metric(StrEnum):
    # The launch.
    BLOCKS = "launch__grid_size"
    BLOCK_THREADS = "launch__block_size"
    WAVES = "launch__waves_per_multiprocessor"
    REGISTERS = "launch__registers_per_thread"
    SHARED_STATIC = "launch__shared_mem_per_block_static"
    SHARED_DYNAMIC = "launch__shared_mem_per_block_dynamic"
    SMS = "launch__sm_count"
    DEVICE_SMS = "device__attribute_multiprocessor_count"
    ACHIEVED_OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
    THEORETICAL_OCCUPANCY = "sm__maximum_warps_per_active_cycle_pct"
    BLOCKS_BY_REGISTERS = "launch__occupancy_limit_registers"
    BLOCKS_BY_SHARED = "launch__occupancy_limit_shared_mem"
    BLOCKS_BY_WARPS = "launch__occupancy_limit_warps"
    BLOCKS_BY_SLOTS = "launch__occupancy_limit_blocks"
