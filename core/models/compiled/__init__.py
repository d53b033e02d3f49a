"""The inner loops of decoding on a CPU. They are Python functions, which numba compiles for the processor at hand."""
