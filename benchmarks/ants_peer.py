"""ANTs SyN with antspyx's defaults; runs in an environment of its own.

Usage: python ants_peer.py TEMPLATE ATLAS OUT_DIR SCAN...
Writes each scan's labels, and seconds.json with the time of ants.registration alone.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import ants

template_file, atlas_file, out_dir, *scans = sys.argv[1:]
template, atlas = ants.image_read(template_file), ants.image_read(atlas_file)
seconds = {}
for scan in map(Path, scans):
    image = ants.image_read(str(scan))
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        fit = ants.registration(template, image, "SyN", outprefix=f"{scratch}/")
        seconds[scan.name] = time.perf_counter() - start
        labels = ants.apply_transforms(
            image, atlas, fit["invtransforms"], "genericLabel", whichtoinvert=[True, False]
        )
    ants.image_write(labels, str(Path(out_dir, scan.name)))
    Path(out_dir, "seconds.json").write_text(json.dumps(seconds))
