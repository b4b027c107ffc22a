"""Code that runs compiled, on SIMD lanes. Importing it does not import Numba."""
