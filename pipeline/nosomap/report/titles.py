"""What the reports call models and protocols."""

_SHARED = {"svm": "SVM", "forest": "Random forest", "majority": "Majority class"}
_MODELS = {
    "diagnosis": {
        "boosted": "Boosted embeddings",
        "logistic": "Bag-of-codes baseline",
        "count": "Count-only baseline",
        "tree": "Tree",
        "mlp_80_10": "Network 80-10-1",
        "mlp_160_40": "Network 160-40-1",
        "mlp_80_20_10": "Network 80-20-10-1",
    },
    "audit": _SHARED | {"extra_trees": "Extra trees", "mlp": "Dense network"},
    "response": _SHARED
    | {
        "bayes_net": "Bayesian network",
        "logistic": "Logistic, all genes",
        "covariates": "Covariates alone",
    },
}


def protocol_title(protocol: str) -> str:
    return "holdout" if protocol == "holdout" else "as published (optimistic)"


def design_title(protocol: str, variant: str) -> str:
    return f"{variant}, {protocol_title(protocol)}"


def model_title(study: str, model: str) -> str:
    """A user's own classifier goes by its name, marked if one of ours has that title."""
    titles = _MODELS[study]
    return titles.get(model, f"{model} (own)" if model in titles.values() else model)
