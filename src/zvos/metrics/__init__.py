"""J, F and T, and the benchmarks' protocols."""
