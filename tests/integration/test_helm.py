"""The chart as Helm renders it, read by Kubernetes' schemas, our settings and a real Redis."""

import base64
import json
import os
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import pytest
import yaml
from kubernetes_validate import validate
from redis import AuthenticationError
from redis.asyncio import Redis

from bots.slack.manifest import EVENTS_PATH
from bots.teams.package import MESSAGES_PATH
from engine.skills.catalog import Catalog
from skillrelay.settings import BUNDLED, load_settings
from state.connection import durability_warnings
from tests.harness.machine import program
from tests.harness.waiting import eventually

CHART = Path(__file__).parents[2] / "helm"
OLDEST_KUBERNETES = "1.25"
READER = BUNDLED / "mind-reader"
AWKWARD = '  Indented, “curly” "straight" {{ inputs.category }} \\n ${HOME} 🙂\n\tno: #1 \n\n'
FILES = {
    path.relative_to(READER).as_posix(): path.read_text("utf-8") for path in READER.rglob("*.*")
} | {"steps/a b.md": AWKWARD, "steps_a b.md": "another"}

LEAST = {"image": {"repository": "example.com/skillrelay"}, "existingSecret": "bot"}
MOST = {
    "image": LEAST["image"] | {"tag": "7", "pullSecrets": ["pull"]},
    "env": {"SKILLRELAY_MODEL": "main"},
    "config": {
        "skills": ["/opt/skills"],
        "starts_per_minute": 10_000_000,
        "models": {"available": {"main": {"model": "azure/prod", "api_key": "${AZURE_KEY}"}}},
    },
    "skills": {"twenty": FILES, "again": FILES},
    "web": {"autoscaling": {"enabled": True}},
    "worker": {"autoscaling": {"enabled": True}},
    "serviceAccountName": "bot",
    "teams": {"federated": True},
    "podAnnotations": {"team": "sre"},
    "nodeSelector": {"pool": "bots"},
    "tolerations": [{"key": "bots", "operator": "Exists"}],
    "workspace": {"storageClass": "shared"},
    "redis": {"storageClass": "fast"},
    "ingress": {"enabled": True, "host": "bot.example.com", "className": "edge", "tlsSecret": "t"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
}
SOCKET = {
    "slack": {"socketMode": True},
    "web": {"replicas": 10},
    "redis": {"external": True},
    "workspace": {"existingClaim": "files"},
}
REPLICATED = {"redis": {"external": True}, "config": {"redis_replicas": 2}}


def helm(*arguments, values):
    command = [program("helm"), *arguments, CHART, "--values", "-"]
    text = json.dumps(LEAST | values, ensure_ascii=False)
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8")


@cache
def _rendered(values):
    done = helm("template", "skillrelay", values=json.loads(values))
    assert done.returncode == 0, done.stderr
    return {
        (each["kind"], each["metadata"]["name"].removeprefix("skillrelay-")): each
        for each in yaml.safe_load_all(done.stdout)
        if each
    }


def render(values):
    """By kind and short name."""
    return _rendered(json.dumps(values))


def pod(objects, name, kind="Deployment"):
    return objects[kind, name]["spec"]["template"]["spec"]


def mount_config_maps(objects, spec, root):
    """As the kubelet does: files in a dated dot-folder, and links to them through `..data`."""
    sources = {each["name"]: each["configMap"] for each in spec["volumes"] if "configMap" in each}
    for mount in spec["containers"][0]["volumeMounts"]:
        folder = root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        if source := sources.get(mount["name"]):
            data = objects["ConfigMap", source["name"].removeprefix("skillrelay-")].get("data", {})
            dated = folder / "..2026_01_02_03_04_05.678"
            dated.mkdir()
            for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                (dated / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                (dated / item["path"]).write_text(data[item["key"]], "utf-8")
            (folder / "..data").symlink_to(dated.name)
            for top in dated.iterdir():
                (folder / top.name).symlink_to(f"..data/{top.name}")


def test_helm_lint_passes():
    done = helm("lint", "--strict", values=MOST)
    assert done.returncode == 0, done.stdout


def test_the_default_image_tag_is_this_version():
    version = tomllib.loads((CHART.parent / "pyproject.toml").read_text())["project"]["version"]
    assert pod(render({}), "web")["containers"][0]["image"] == f"example.com/skillrelay:{version}"


@pytest.mark.parametrize("values", [MOST, SOCKET], ids=["most", "socket"])
def test_manifests_match_the_schemas_of_kubernetes(values):
    for (kind, _), manifest in render(values).items():
        if kind != "ServiceMonitor":  # not a kind of Kubernetes' own
            validate(manifest, OLDEST_KUBERNETES, strict=True)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"existingSecret": ""}, "existingSecret"),
        ({"web": {"replica": 3}}, "replica"),
        ({"worker": {"replicas": "two"}}, "replicas"),
        ({"env": {"OPENAI_API_KEY": "in-the-open"}}, "OPENAI_API_KEY"),
        ({"env": {"TEAMS_CERTIFICATE": "in-the-open"}}, "TEAMS_CERTIFICATE"),
        ({"teams": {"federated": True}}, "serviceAccountName"),
        ({"config": {"workspace": "/elsewhere"}}, "workspace"),
        ({"config": {"redis_replicas": 1}}, "own Redis has no replica"),
        ({"config": {"redis_replicas": "${REPLICAS}"}}, "own Redis has no replica"),
        (REPLICATED | {"config": {"redis_replicas": -1}}, "redis_replicas"),
        (REPLICATED | {"config": {"redis_replicas": "two"}}, "redis_replicas"),
        ({"skills": {"a": {"skill.yml": ""}}}, "skill.yaml"),
        ({"skills": {"a": {"skill.yaml": "", "../b.md": ""}}}, "../b.md"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"web": {"autoscaling": {"enabled": True, "minReplicas": 7}}}, "above maxReplicas"),
        (SOCKET | {"ingress": MOST["ingress"]}, "no ingress"),
        (SOCKET | {"web": {"replicas": 11}}, "allows 10"),
        (SOCKET | {"web": {"autoscaling": {"enabled": True, "maxReplicas": 11}}}, "allows 10"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    done = helm("template", values=values)
    assert done.returncode != 0
    assert named in done.stderr


@pytest.mark.parametrize("values", [{}, MOST], ids=["least", "most"])
def test_the_mounted_configuration_and_skills_load(values, tmp_path, monkeypatch):
    spec = pod(render(values), "worker")
    mount_config_maps(render(values), spec, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AZURE_KEY", "from-the-secret")
    arguments = spec["containers"][0]["args"]

    settings = load_settings(tmp_path / arguments[arguments.index("--config") + 1].lstrip("/"))

    assert settings.workspace.is_dir()
    assert settings.skills[0].is_dir()
    skills = Catalog(settings.skills).all()
    assert {each.id: each.problems for each in skills} == {n: [] for n in values.get("skills", ())}
    if values:
        assert settings.skills[1:] == [Path("/opt/skills")]
        assert settings.starts_per_minute == 10_000_000
        assert settings.models.available["main"].api_key == "from-the-secret"
        assert {path: (skills[0].folder / path).read_text("utf-8") for path in FILES} == FILES


@pytest.mark.parametrize("role", ["web", "worker"])
def test_a_replicated_redis_takes_the_place_of_its_own(role, tmp_path, monkeypatch):
    objects = render(REPLICATED)
    spec = pod(objects, role)
    mount_config_maps(objects, spec, tmp_path)
    monkeypatch.chdir(tmp_path)

    assert load_settings(tmp_path / "skillrelay/config/skillrelay.yaml").redis_replicas == 2
    env = {each["name"]: each for each in spec["containers"][0]["env"]}
    assert env["REDIS_URL"]["valueFrom"]["secretKeyRef"] == {"name": "bot", "key": "REDIS_URL"}
    assert "REDIS_PASSWORD" not in env
    assert [kind for kind, name in objects if name == "redis"] == []


def test_its_own_redis_allows_waiting_for_no_replica():
    assert ("StatefulSet", "redis") in render({"config": {"redis_replicas": 0}})


@pytest.mark.parametrize("change", [{"config": {"retention": "1d"}}, {"skills": {"a": FILES}}])
def test_a_change_of_configuration_or_skills_replaces_the_pods(change):
    before, after = (render(v)["Deployment", "worker"]["spec"]["template"] for v in ({}, change))
    assert before != after


def test_the_ingress_passes_the_public_routes_and_not_the_metrics():
    (rule,) = render(MOST)["Ingress", "web"]["spec"]["rules"]
    prefixes = tuple(each["path"].rstrip("/") + "/" for each in rule["http"]["paths"])
    public = [EVENTS_PATH, MESSAGES_PATH, "/api/runs", "/mcp", "/runs/1/events", "/static/a.js"]
    public += ["/oauth/sign-in/1", "/oauth/1/callback", "/hooks/alerts"]
    private = ["/metrics", "/healthz", "/readyz"]
    assert [path for path in public + private if f"{path}/".startswith(prefixes)] == public


def test_with_socket_mode_the_ingress_passes_only_webhooks():
    values = SOCKET | {"ingress": MOST["ingress"], "config": {"hooks": {"alerts": {"to": "ops"}}}}
    (rule,) = render(values)["Ingress", "web"]["spec"]["rules"]
    assert [each["path"] for each in rule["http"]["paths"]] == ["/hooks"]


@pytest.mark.parametrize("role", ["web", "worker"])
def test_a_secret_key_is_generated_and_yields_to_the_operators_own(role):
    def sources(values):
        [container] = pod(render(values), role)["containers"]
        return [each["secretRef"]["name"] for each in container["envFrom"]]

    one, other = (render(values)["Secret", "secret-key"] for values in ({}, MOST))
    assert len(base64.b64decode(one["data"]["SKILLRELAY_SECRET_KEY"])) >= 32
    assert one["data"] != other["data"]
    assert sources({}) == [one["metadata"]["name"], "bot"]
    assert sources({"generateSecretKey": False}) == ["bot"]
    assert ("Secret", "secret-key") not in render({"generateSecretKey": False})


def test_socket_mode_never_opens_an_eleventh_connection():
    assert render(SOCKET)["Deployment", "web"]["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0


def test_the_monitor_finds_both_roles():
    objects = render(MOST)
    monitor = objects["ServiceMonitor", "metrics"]["spec"]
    for role in ("web", "worker"):
        service = objects["Service", role]
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert role in monitor["selector"]["matchExpressions"][0]["values"]
        assert service["spec"]["ports"][0]["name"] == monitor["endpoints"][0]["port"]


def test_every_pod_is_read_only_and_not_root():
    for name, kind in [("web", "Deployment"), ("worker", "Deployment"), ("redis", "StatefulSet")]:
        spec = pod(render({}), name, kind)
        assert spec["securityContext"]["runAsNonRoot"]
        assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def start_redis(folder, password):
    """The container's own command, on a unix socket instead of its port."""
    program("redis-server")
    (container,) = pod(render({}), "redis", "StatefulSet")["containers"]
    command = [*container["command"], *container["args"], "--port", "0", "--unixsocket", "s"]
    env = os.environ | {container["env"][0]["name"]: password}
    return subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True)


async def test_its_own_redis_is_durable_and_asks_for_the_password(tmp_path_factory):
    socket = tmp_path_factory.mktemp("chart") / "s"
    with start_redis(socket.parent, "0123abcd") as server:
        try:
            await eventually(socket.exists)
            async with Redis.from_url(f"unix://:0123abcd@{socket}", decode_responses=True) as redis:
                assert await durability_warnings(redis) == []
            async with Redis.from_url(f"unix://{socket}") as stranger:
                with pytest.raises(AuthenticationError):
                    await stranger.ping()
        finally:
            server.kill()


@pytest.mark.parametrize("password", ["", "a/b@c", "abcd\n"])
def test_its_own_redis_refuses_a_password_that_cannot_work(password, tmp_path):
    with start_redis(tmp_path, password) as server:
        try:
            assert "openssl rand -hex" in server.communicate(timeout=30)[1]
        finally:
            server.kill()


@pytest.mark.parametrize("role", ["web", "worker"])
def test_the_federated_token_is_mounted_where_its_variable_says(role):
    spec = pod(render(MOST), role)
    [container], [volume] = spec["containers"], [v for v in spec["volumes"] if "projected" in v]
    token = volume["projected"]["sources"][0]["serviceAccountToken"]
    [folder] = [m["mountPath"] for m in container["volumeMounts"] if m["name"] == volume["name"]]
    env = {each["name"]: each.get("value") for each in container["env"]}
    assert env["TEAMS_FEDERATED_TOKEN_FILE"] == f"{folder}/{token['path']}"
    assert (token["audience"], env["TEAMS_APP_SECRET"]) == ("api://AzureADTokenExchange", "")
    assert "TEAMS_" not in str(pod(render({}), role))
