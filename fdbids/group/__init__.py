"""Group statistics, their evaluation, and saved models."""
