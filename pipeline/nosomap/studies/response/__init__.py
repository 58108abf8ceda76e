"""Does expression predict response? PLS-VIP, plaid, GO enrichment and a Bayesian network."""
