"""The chart's generated key, on a real kube-apiserver."""

from tests.integration.test_helm import helm
from tests.optional import test_kube_apiserver
from tests.optional.test_kube_apiserver import kubectl, output

cluster = test_kube_apiserver.cluster


def test_the_secret_key_outlives_upgrades_and_being_turned_off(cluster):
    keys = set()
    for values in ({}, {"config": {"retention": "1d"}}, {"generateSecretKey": False}, {}):
        output(helm("upgrade", "--install", "bot", values=values))
        path = "-o=jsonpath={.data.SKILLRELAY_SECRET_KEY}"
        keys.add(output(kubectl("get", "secret", "bot-skillrelay-secret-key", path)))
    assert len(keys) == 1 and all(keys)
