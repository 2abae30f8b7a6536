import numpy as np
import pandas as pd
import pytest

from fdbids.bids.writing import write_tsv
from fdbids.features.from_results import read_measures
from fdbids.tables.own import read_tsv


def test_a_table_comes_back_as_it_was_written(tmp_path):
    table = pd.DataFrame({"name": ["NA", "007", "=A1", "None"], "-fd": [2.5, np.nan, -1, 0]})
    write_tsv(tmp_path / "table.tsv", table)
    pd.testing.assert_frame_equal(read_tsv(tmp_path / "table.tsv"), table)


@pytest.mark.parametrize("missing", ["n/a", "NA", ""], ids=["as written", "by R", "by Excel"])
def test_measures_that_were_saved_again_keep_their_gaps(missing, tmp_path):
    table = pd.DataFrame(
        {
            "participant_id": ["sub-01", "sub-02"],
            "src": ["sub-01", "sub-02"],
            "acquisition": [None, "3 T"],
            "brain_volume_mm3": [1.2e6, None],
            "name": ["NA", "7"],
            "fd": [None, 2.5],
        }
    )
    table.to_csv(tmp_path / "measures.tsv", sep="\t", index=False, na_rep=missing)
    pd.testing.assert_frame_equal(
        read_measures(tmp_path / "measures.tsv"), table, check_dtype=False
    )
