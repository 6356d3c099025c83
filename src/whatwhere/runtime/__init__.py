"""The parallel map, the cache and atomic writes."""
