"""The regional values of a group of people, from derivatives or from a user's table."""

from fdbids.dataset.feature_set import Features
from fdbids.dataset.feature_table import load_feature_table
from fdbids.dataset.pooling import load_derivative_features

__all__ = ["Features", "load_derivative_features", "load_feature_table"]
