"""The objects that a kustomization builds."""

import subprocess

import yaml


def kustomize(programs, folder):
    done = subprocess.run(
        [programs / "kubectl", "kustomize", folder], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return list(yaml.safe_load_all(done.stdout))
