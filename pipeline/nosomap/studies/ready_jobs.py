"""The job files that ship with nosomap."""

from importlib import resources


def ready_jobs() -> dict[str, str]:
    """Each job's text, by name."""
    files = sorted(resources.files("nosomap.jobs").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): file.read_text(encoding="utf-8")
        for file in files
        if file.name.endswith(".toml")
    }
