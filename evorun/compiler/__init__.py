"""The lane language, and turning its kernels into cached machine code. Importing it does not import Numba."""
