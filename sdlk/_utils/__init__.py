"""Plumbing that knows nothing of domains: limits, argument checks, warnings, caches and jobs."""
