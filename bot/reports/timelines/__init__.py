"""Traces from Nsight Systems and rocPROF."""
