"""Levodopa equivalents and MDS-UPDRS scores."""
