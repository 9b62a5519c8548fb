"""The whole study under the chart's own Airflow, with Postgres and S3 outside the cluster."""

import json
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from oculomics.storage import locate
from oculomics.studies.loading import load_study
from tests.platform.cluster import MINIO, PASSWORD, UI, installed
from tests.platform.node import GPU, GPU_LABEL, offer_gpus
from tests.platform.shell import CACHE, until

SCORES = "SELECT * FROM restricted.risk_scores ORDER BY participant_id, features, learner"


@pytest.fixture(scope="module")
def site(tmp_path_factory, local, database, minio, inbox):
    values = {
        "workspace": f"{minio}/workspace",
        "s3": {"endpoint": MINIO},
        "watch": {"location": f"{minio}/releases", "every_minutes": 1},
        "studies": {"risk": (local.folder / "study.yaml").read_text()},
    }
    keys = {"database-url": database(), "airflow-database-url": database()}
    with installed(tmp_path_factory.mktemp("pods"), values, keys, inbox) as site:
        settings = {"OCULOMICS_DATABASE_URL": keys["database-url"]}
        site.query = lambda sql: local.query(sql, env=settings)
        site.release = f"{minio}/releases/first/release.yaml"
        yield site


@pytest.fixture(scope="module")
def refresh(site, local, minio):
    """A release lands. The node has no GPU at first, and the first training pod is deleted."""

    def training():
        return [pod for name, pod in list(site.pods.items()) if name.startswith("train-network")]

    def checkpoints():
        return [name for name in locate(f"{minio}/workspace/store").names() if "/progress/" in name]

    offer_gpus(0)
    local.call("upload", "release.yaml", site.release.rpartition("/")[0])
    waiting = until(lambda: [p for p in training() if p["status"].get("conditions")], "a pod", 900)[
        0
    ]
    task, (run,) = waiting["metadata"]["labels"]["task_id"], site.runs("risk")
    until(lambda: site.tasks(run)[task]["state"] == "deferred", "the task to be deferred")
    offer_gpus(1)
    until(checkpoints, "a checkpoint", 600, every=0.5)
    site.kubectl("delete", "pod", waiting["metadata"]["name"], "--now")
    (run,) = site.ended("risk", 1)
    return SimpleNamespace(run=run, tasks=site.tasks(run), waiting=waiting, pods=dict(site.pods))


def test_the_chart_brings_airflow_up_healthy_with_its_dags(site):
    def health():
        return {part["status"] for part in site.api("monitor/health").values()} == {"healthy"}

    until(health, "every component")
    dags = until(lambda: len(found := site.api("dags")["dags"]) == 5 and found, "the DAGs")
    assert {dag["dag_id"] for dag in dags if not dag["is_paused"]} == {
        "risk",
        *("oculomics_watch", "oculomics_ingest", "oculomics_withdraw", "oculomics_housekeeping"),
    }
    assert site.api("importErrors")["import_errors"] == []
    assert site.api("pools/oculomics_gpu")["include_deferred"]


def test_a_release_starts_the_study_unaided_and_gives_the_local_results(site, refresh, local):
    assert (refresh.run["run_type"], refresh.run["state"]) == ("asset_triggered", "success")
    assert len(site.runs("oculomics_ingest")) == 1
    assert len(scores := site.query(SCORES)) > 10_000
    assert scores.equals(local.query(SCORES))


def test_each_step_ran_in_a_pod_of_its_own_image(site, refresh, local):
    images = {
        pod["metadata"]["labels"]["task_id"].removeprefix("for_risk."): pod["spec"]["containers"][
            0
        ]["image"]
        for pod in refresh.pods.values()
    }
    nodes = load_study(local.folder / "study.yaml")[1].nodes
    assert images == {name: f"oculomics/{node.step.image}:test" for name, node in nodes.items()}
    ran = site.query("SELECT * FROM reporting.step_runs WHERE outcome = 'ran'")
    assert set(ran["step"]) == set(nodes)
    assert (ran["peak_memory_bytes"] > 1e7).all()
    assert (ran["elapsed_seconds"] > ran["seconds"]).all()


def test_the_training_pod_waits_for_a_gpu(refresh):
    assert f"Insufficient {GPU}" in refresh.waiting["status"]["conditions"][0]["message"]
    spec = refresh.waiting["spec"]
    assert spec["nodeSelector"] == GPU_LABEL
    assert {"medium": "Memory", "sizeLimit": "1Gi"} in [v.get("emptyDir") for v in spec["volumes"]]
    assert (
        refresh.tasks[refresh.waiting["metadata"]["labels"]["task_id"]]["pool"] == "oculomics_gpu"
    )


def test_a_pod_deleted_in_training_is_retried_and_resumes(site, refresh):
    task = refresh.waiting["metadata"]["labels"]["task_id"]
    assert refresh.tasks[task]["try_number"] > 1
    assert "kubernetes_pod_operator" not in site.kubectl("get", "pods", "--show-labels")
    assert "Resuming at epoch" in (log := site.log(refresh.run, task, 2))
    assert "epoch 1:" not in log


def test_no_secret_is_in_a_pod_a_rendered_field_or_a_log(site, refresh):
    log = site.log(refresh.run, "results.publish_results", 1)
    rendered = json.dumps([task["rendered_fields"] for task in refresh.tasks.values()])
    assert "secretKeyRef" in (pods := json.dumps(refresh.pods))
    assert PASSWORD not in pods + rendered + log + site.kubectl("get", "configmaps,all", "-ojson")


def test_one_alert_gives_the_headline_figures(refresh, inbox, local):
    auc = local.aucs().loc["imaged", "xgboost", "prs+ids+idps+covariates"]["value"]
    for (alert,) in inbox.mails, inbox.posts:
        assert "published" in alert
        assert f"Test AUC {auc:.3f}" in alert
        assert f"{UI}/dags/risk/runs/asset_triggered" in alert


def test_cached_steps_launch_nothing(site, refresh):
    before = set(site.pods)
    run = site.trigger("risk", release=site.release)
    steps = site.query("SELECT * FROM reporting.step_runs WHERE run_id ~ 'manual'")
    assert (run["state"], set(steps["outcome"]), set(site.pods)) == ("success", {"cached"}, before)


def test_a_browser_triggers_a_score_only_run_from_the_form(site, refresh):
    count, before = len(site.runs("risk")), set(site.pods)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 2600, "height": 800})
        page.set_default_timeout(120_000)
        page.goto(f"{UI}/dags/risk")
        page.locator("input[name=username]").fill("admin")
        page.locator("input[name=password]").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("button", name="Trigger").first.click()
        page.locator("#element_release").fill(site.release)
        page.locator("#element_refresh").click()
        page.get_by_text("Score only").click()
        page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
        page.wait_for_url("**/runs/**")
        address = page.url
        page.goto("about:blank")  # An open run keeps one of the cores busy.
        run = site.ended("risk", count + 1)[-1]
        page.goto(address)
        page.get_by_role("button", name="Show Graph").click()
        page.locator(".react-flow__node").get_by_text("tell_of_results").wait_for()
        page.locator(".react-flow").screenshot(path=CACHE / "graph.png")
    assert (run["state"], run["triggered_by"]) == ("success", "ui")
    assert run["conf"] == {"release": site.release, "refresh": "score"}
    assert site.tasks(run)["imaging.train_network_fold0"]["state"] == "skipped"
    launched = set(site.pods) - before
    assert launched
    assert not any(name.startswith("train") for name in launched)


def test_a_broken_release_sends_one_alert_to_each_channel_and_is_not_retried(
    site, refresh, local, inbox, tmp_path
):
    local.call("upload", "release.yaml", tmp_path / "broken")
    next((tmp_path / "broken").rglob("*.fam")).write_text("9000001 9000001 0 0 1 -9\n" * 2)
    sent, studies = len(inbox.mails), len(site.runs("risk"))
    local.call(
        "upload",
        tmp_path / "broken/release.yaml",
        site.release.replace("first/release.yaml", "$(AWS_SECRET_ACCESS_KEY) {{ 1 }}"),
    )

    _, run = site.ended("oculomics_ingest", 2)

    gate = site.tasks(run)["for_risk.release.validate_release"]
    assert (run["state"], gate["state"], gate["try_number"]) == ("failed", "failed", 1)
    for (alert,) in inbox.mails[sent:], inbox.posts[sent:]:
        assert "refused" in alert.splitlines()[0]
        assert "faulty sample ids" in alert
        assert f"/tasks/{gate['task_id']}" in alert
        assert "9000001" not in alert
    assert len(site.runs("risk")) == studies


def test_housekeeping_runs_and_no_dag_gains_a_version_by_being_parsed(site, refresh):
    assert site.trigger("oculomics_housekeeping", dry_run=False)["state"] == "success"
    for dag in site.api("dags")["dags"]:
        assert site.api(f"dags/{dag['dag_id']}/dagVersions")["total_entries"] == 1
