"""From runs to results: comparisons, plots, videos and exported policies."""
