"""Box counting on plain arrays."""
