from pathlib import Path

import pytest
import yaml
from dask.utils import parse_bytes

MANIFESTS = Path(__file__).parents[2] / "deploy" / "kubernetes"
CLUSTER, GPU = (
    yaml.safe_load((MANIFESTS / name).read_text()) for name in ("cluster.yaml", "gpu.yaml")
)
SCHEDULER = CLUSTER["spec"]["scheduler"]
WORKERS = {"cpu": CLUSTER["spec"]["worker"], "gpu": GPU["spec"]["worker"]}
SECRETS = {
    f"nosomap-{role}-tls": ["ca.pem", f"{role}.pem", f"{role}.key"]
    for role in ("scheduler", "worker")
}


def start(site, name, pod):
    (container,), (volume,) = pod["containers"], pod["volumes"]
    (mount,) = container["volumeMounts"]
    assert mount["name"] == volume["name"]
    site.start(
        [word.replace("$(DASK_WORKER_NAME)", name) for word in container["args"]],
        {variable["name"]: variable["value"] for variable in container.get("env", [])},
        {file: f"{mount['mountPath']}/{file}" for file in SECRETS[volume["secret"]["secretName"]]},
    )


def test_the_pods_form_a_cluster_that_admits_only_its_members(site):
    # The operator names the service after the cluster.
    site.moved[f"//{GPU['spec']['cluster']}-scheduler:"] = "//127.0.0.1:"
    port, _ = map(site.move_port, (8786, 8787))
    for name, role in {"scheduler": SCHEDULER, **WORKERS}.items():
        start(site, name, role["spec"])
    with site.client(f"tls://127.0.0.1:{port}", workers=2) as client:
        workers = client.scheduler_info()["workers"].values()
        assert {w["name"]: w["resources"] for w in workers} == {"cpu": {}, "gpu": {"GPU": 1}}
        site.check_tasks_can_submit_tasks(client, workers=["cpu"])
        site.check_strangers_are_refused(client)


def test_the_service_stays_inside_the_cluster_and_leads_to_the_scheduler():
    service, (container,) = SCHEDULER["service"], SCHEDULER["spec"]["containers"]
    assert service["type"] == "ClusterIP"
    name = CLUSTER["metadata"]["name"]
    assert service["selector"]["dask.org/cluster-name"] == GPU["spec"]["cluster"] == name
    assert {port["targetPort"]: port["port"] for port in service["ports"]} == {
        port["name"]: port["containerPort"] for port in container["ports"]
    }


@pytest.mark.parametrize("name", WORKERS)
def test_each_thread_has_two_gigabytes_within_the_pods_limit(name):
    (container,) = WORKERS[name]["spec"]["containers"]
    flags = dict(word.split("=", 1) for word in container["args"] if "=" in word)
    limit = parse_bytes(container["resources"]["limits"]["memory"] + "B")
    assert 2e9 * int(flags["--nthreads"]) <= parse_bytes(flags["--memory-limit"]) < limit
