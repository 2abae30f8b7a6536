"""Write the demo's two simulated data sets: python -m fdbids.demo FOLDER"""

import argparse
from pathlib import Path

from fdbids.bids.writing import write_json
from fdbids.demo.cohort import write_cohort
from fdbids.demo.scans import write_scans

# So that no headline of the demo's report can be taken for a finding.
_COLUMNS = {
    "delta_ledd": {
        "LongName": "simulated reduction in LEDD",
        "Units": "%",
        "Description": "the fall in medication after surgery, in simulated patients",
    },
    "updrs_off": {"LongName": "simulated motor score"},
    "subtype": {"LongName": "simulated subtype"},
}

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
write_json(folder / "cohort" / "participants.json", _COLUMNS)
print(f"Wrote simulated scans and a simulated cohort to {folder}.")
