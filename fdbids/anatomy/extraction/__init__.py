"""Brain extraction with the networks of deepbet. Importing these modules loads PyTorch."""
