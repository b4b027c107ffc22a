"""Gymnasium's classic control tasks. Each `task` reads its constants from the real environment."""
