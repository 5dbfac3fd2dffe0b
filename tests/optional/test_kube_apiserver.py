"""Installs and upgrades the chart on a real kube-apiserver. There is no node, so no pod runs."""

import json
import secrets
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.harness.machine import free_port, program
from tests.harness.waiting import eventually
from tests.integration.test_helm import MOST, SOCKET, helm


def kubectl(*arguments, given=None):
    command = [program("kubectl"), *arguments]
    return subprocess.run(command, input=given, capture_output=True, text=True)


def output(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def start(stack, folder, name, *arguments):
    log = stack.enter_context((folder / f"{name}.log").open("w"))
    process = subprocess.Popen([program(name), *arguments], cwd=folder, stdout=log, stderr=log)
    stack.enter_context(process)
    stack.callback(process.kill)


@pytest.fixture
async def cluster(tmp_path, monkeypatch):
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    key = rsa.generate_private_key(65537, 2048)
    (tmp_path / "key").write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    )
    (tmp_path / "tokens").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))
    with ExitStack() as stack:
        run = partial(start, stack, tmp_path)
        run(
            "etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
        )
        run(
            "kube-apiserver",
            f"--etcd-servers={store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=.",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=test",
            "--service-account-key-file=key",
            "--service-account-signing-key-file=key",
        )
        await eventually(
            lambda: kubectl("get", "--raw=/readyz").returncode == 0,
            seconds=60,
            explain=lambda: (tmp_path / "kube-apiserver.log").read_text()[-2000:],
        )
        yield


def test_the_chart_installs_and_upgrades_under_the_restricted_pod_standard(cluster):
    output(kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"))
    # A ServiceMonitor needs the Prometheus operator, and a volume's class cannot change.
    unchanged = {"serviceMonitor": {}, "workspace": {}, "redis": {}}
    for values in ({}, MOST | unchanged, SOCKET):
        done = helm("upgrade", "--install", "bot", values=values)
        assert "STATUS: deployed" in output(done)
        assert "PodSecurity" not in done.stderr
    assert output(kubectl("get", "deploy,sts,ingress,hpa,pvc", "-o=name")).split() == [
        "deployment.apps/bot-skillrelay-web",
        "deployment.apps/bot-skillrelay-worker",
        "persistentvolumeclaim/bot-skillrelay-workspace",
    ]
    # The standard is really being applied.
    assert "PodSecurity" in kubectl("create", "deployment", "lax", "--image=lax").stderr


def test_the_secret_key_outlives_upgrades_and_being_turned_off(cluster):
    keys = set()
    for values in ({}, {"config": {"retention": "1d"}}, {"generateSecretKey": False}, {}):
        output(helm("upgrade", "--install", "bot", values=values))
        path = "-o=jsonpath={.data.SKILLRELAY_SECRET_KEY}"
        keys.add(output(kubectl("get", "secret", "bot-skillrelay-secret-key", path)))
    assert len(keys) == 1 and all(keys)
