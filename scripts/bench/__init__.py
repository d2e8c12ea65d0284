"""The benchmark models, and hone's comparison with its peers on them."""
