"""The audit paper's deep comparators. They need PyTorch, and `nosomap.deep` exports them."""
