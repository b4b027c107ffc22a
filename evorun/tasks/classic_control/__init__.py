"""Gymnasium's classic control tasks, with the keywords that compile."""
