"""What the run loop drives."""
