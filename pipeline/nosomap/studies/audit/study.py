"""The audit study, from a matrix to its tables."""

from nosomap.methods.label_scores import require_auditable
from nosomap.runs.runner import Runner
from nosomap.storage.files import digest
from nosomap.storage.frames import read
from nosomap.storage.store import Schema
from nosomap.studies.audit.cases import Cases
from nosomap.studies.audit.comparison import compare, summarise
from nosomap.studies.audit.filters import select_features
from nosomap.studies.audit.final import fit_final
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.audit.maps import rank_features, train_map
from nosomap.studies.audit.relabelling import audit_labels
from nosomap.studies.audit.subtype_tables import describe_subtypes
from nosomap.studies.conduct import Findings
from nosomap.studies.omics.samples import Samples, choose_samples
from nosomap.studies.omics.values import describe, read_matrix
from nosomap.studies.stored_model import model_details

_DESCRIBED = ("labels", "subtypes", "clustering", "subtype_tests", "confounders", "densities")


def check(job: AuditJob, dataset: Schema) -> tuple[Samples, Cases]:
    samples = choose_samples(dataset, job)
    require_auditable(len(samples.ids))
    return samples, Cases.of(samples, job)


def investigate(run: Runner, job: AuditJob, dataset: Schema) -> Findings:
    samples, cases = check(job, dataset)
    matrix = read_matrix(run, dataset, samples, job.preparation)
    selection = select_features(run, job, matrix, cases, genotypes=dataset.details["genotypes"])

    mapping = {"selection": selection.key, "nsva": job.filters.nsva}
    ranking = run.stage("nsva", mapping, rank_features, {"all": (matrix, selection, cases, job)})
    ranked = ranking.file("all", "ranked")
    mapping |= job.model_dump(include={"seed", "preparation", "map"})
    maps = run.stage(
        "map",
        mapping,
        train_map,
        {"all": (matrix, ranked, cases, job)},
        on_arrays=True,
        accelerated=True,
    )
    pmaps = maps.file("all", "pmaps")

    judging = {
        "map": maps.key,
        "label": samples.label,
        "groups": digest(cases.groups.tolist()),
        **job.model_dump(include={"rule", "subtypes", "covariates"}),
    }
    judged = run.start(
        "labels",
        {**judging, "self_test": job.self_test.model_dump()},
        audit_labels,
        {"all": (matrix, selection, pmaps, cases, job)},
    )
    comparing = run.start(
        "comparison",
        {
            **judging,
            **job.model_dump(include={"own_models"}),
            "evaluation": job.evaluation.model_dump(exclude={"protocols"}),
        },
        compare,
        {
            f"{protocol}-repeat{repeat}": (matrix, selection, cases, job, protocol, repeat)
            for protocol in job.protocols
            for repeat in range(job.evaluation.repeats)
        },
    )
    labels = judged()
    suggestions = labels.file("all", "suggestions")
    headline = [job.evaluation.models[0], max(job.evaluation.percentages)]
    final = run.start(
        "final",
        {"labels": labels.key, "model": headline},
        fit_final,
        {"all": (matrix, ranked, suggestions, cases, job)},
    )
    described = run.start(
        "subtypes",
        {"labels": labels.key, "control": cases.control},
        describe_subtypes,
        {"all": (pmaps, suggestions, cases, job)},
    )
    compared = comparing()
    summary = run.stage(
        "summary",
        {"comparison": compared.key, "protocols": job.protocols},
        summarise,
        {"all": (compared.files("repeats"), job.evaluation.test_fraction)},
    )

    written = {
        described(): (*_DESCRIBED, "paths"),
        labels: ("pairs", "self_test"),
        maps: ("features", "units", "pmaps", "map"),
        compared: ("predictions", "repeats"),
        summary: ("metrics", "comparisons"),
    }
    preparation = describe(matrix, job.preparation)
    if read(ranked)["negative"][0]:
        preparation.append("Some values are negative, so nSVA ranked their absolute values.")
    details = {
        "label": samples.label,
        "preparation": preparation,
        "filters": selection.steps(),
        "has_control": cases.control is not None,
        **model_details(final()),
    }
    tables = {table: stage.files(table) for stage, names in written.items() for table in names}
    return Findings(tables, samples.notes, details)
