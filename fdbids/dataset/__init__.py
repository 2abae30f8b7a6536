"""Finding scans, reading tables, and naming and writing derivatives."""
