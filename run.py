#!/usr/bin/env python3
"""The BIDS-App entry point; the same as the ``fdbids`` command."""

import sys

from fdbids.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
