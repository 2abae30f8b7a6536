"""Write the demo's two simulated data sets: python -m fdbids.demo FOLDER"""

import argparse
from pathlib import Path

from fdbids.demo.cohort import write_cohort
from fdbids.demo.scans import write_scans

parser = argparse.ArgumentParser(prog="python -m fdbids.demo", description=__doc__)
parser.add_argument("folder", type=Path, help="gets the folders scans/ and cohort/")
folder = parser.parse_args().folder
for part in (folder / "scans", folder / "cohort"):
    description = part / "dataset_description.json"
    is_demo = description.exists() and b'"Name": "Simulated ' in description.read_bytes()
    if any(part.glob("*")) and not is_demo:
        parser.error(f"{part} holds other data, which the demo would overwrite. Name a new folder.")
write_scans(folder / "scans")
write_cohort(folder / "cohort")
print(f"Wrote simulated scans and a simulated cohort to {folder}.")
