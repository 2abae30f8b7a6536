"""From a scan to its labels: conforming, brain extraction, registration, tissue and QC."""
