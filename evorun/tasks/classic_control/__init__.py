"""Gymnasium's classic control tasks. `task(env)` reads the constants, and `KEYWORDS` are those it honours."""
